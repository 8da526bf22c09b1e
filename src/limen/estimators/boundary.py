"""The scikit-learn face of a rule."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec.structs import asdict
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from limen.core.features import Feature, Features
from limen.core.records import Array, Doubles, require
from limen.core.sample import Sample
from limen.errors import InputError
from limen.estimators.inputs import adopt_features, learn_rows, read_rows
from limen.estimators.lazy import gather, is_lazy, lazy_on_dask
from limen.maths.rule.learn import QUOTA, learn_rule
from limen.maths.rule.model import Path, Rule
from limen.maths.rule.reasons import baseline, contributions
from limen.maths.rule.settings import PAPER_SCHEDULE, RuleSettings
from limen.maths.rule.validation import cross_validate


class BoundaryClassifier(ClassifierMixin, BaseEstimator):
    """A short formula that makes the decision of least expected cost.

    Parameters
    ----------
    costs : array or frame of shape (n_classes, n_decisions), default=None
        `costs[true class, decision]`, laid out as a confusion matrix. An array follows the order of `classes_`.
        A pandas frame is matched by its labels, and its rows are decisions if its index is named "decision".
        A frame may have further decisions than the classes, such as "refer". By default every mistake costs 1.
    basis : {"auto", "additive", "linear", "squares", "quadratic", "scorecard"} or transformer, default="auto"
        "auto" grows a short formula from linear terms, hinges, steps, categories and products of two. "additive" does
        so without products. The outputs of a transformer enter linearly.
        "scorecard" gives whole points to ranges and categories, for two classes; its terms are the steps between them.
    max_terms : int, default=None
        The most terms to use. By default a grown formula has at most 30, unless only a line on all features does well,
        and any other basis has all of its terms. With more than two classes, all formulas draw on the same terms.
    terms : int, default=None
        Take the grown formula of this many terms, whatever they are worth. See `path_`.
    monotonic_cst : dict or array of shape (n_features,), default=None
        For two classes: 1 where the score of `classes_[1]` must never fall as a feature rises, -1 where it must never
        rise, and 0 where it is free. A dict has the features' names or positions as its keys.
    min_recall : dict, default=None
        The share of a class that must be decided rightly in new rows, such as `{"ill": 0.95}`.
    screen : int, default=None
        Keep only this many features: those best correlated with the difference in cost between decisions.
    solver : {"auto", "paper"}, default="auto"
        "paper" runs Zenkov's iteration as published: unregularised, and sensitive to the units of the columns.
    weighting : {"absolute", "squared"}, default="absolute"
        For "paper": weigh a row by `exp(-W |score|)` or by `exp(-W score^2)`.
    schedule : sequence of float, default=()
        For "paper": `W` at each step after ordinary least squares. By default four steps at each of 2, 4, 6 and 8,
        and at higher values for as long as the cost still falls.
    scaling : (points, odds, points to double), default=()
        For "scorecard": with `(600, 50, 20)`, `points` gives 600 at odds of 50 to 1 against the class at risk, which
        `scorecard_` names, and 20 more each time those odds double.
    random_state : int, RandomState or None, default=None
        Draws the rows of a very large table, and the folds of a fixed basis. None gives the same formula as 0.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    decisions_ : ndarray of shape (n_decisions,)
        What `predict` can give: the classes, and then any further decisions that the costs name.
    baseline_ : float or ndarray of shape (n_decisions,)
        The score of the average training row, to which `explain` adds.
    model_ : Rule
        Everything that was learned, as plain data.
    history_ : ndarray of shape (n_steps,)
        The mean cost on the training rows at each step of the solver.
    path_ : Path or None
        For a grown formula: `costs[n]` estimates the cost of `n` terms on new rows, with standard error `errors[n]`.
    scorecard_ : dict or None
        A scorecard's lines, cut-offs and risks, as in the JSON summary.
    transformer_ : transformer or None
        The fitted copy of a transformer given as the basis.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Where `X` has column names.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = BoundaryClassifier(costs=[[0, 5], [1, 0]], random_state=0).fit(X, y)
    >>> model.formula().splitlines()[0]
    'Decide 1 where score > 0, otherwise 0.'
    """

    def __init__(
        self,
        costs: Any = None,
        basis: Any = "auto",
        max_terms: int | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        *,
        terms: int | None = None,
        monotonic_cst: Any = None,
        min_recall: Any = None,
        screen: int | None = None,
        weighting: Any = "absolute",
        schedule: Sequence[float] = PAPER_SCHEDULE,
        scaling: tuple[float, ...] = (),
    ) -> None:
        self.costs = costs
        self.basis = basis
        self.max_terms = max_terms
        self.solver = solver
        self.random_state = random_state
        self.terms = terms
        self.monotonic_cst = monotonic_cst
        self.min_recall = min_recall
        self.screen = screen
        self.weighting = weighting
        self.schedule = schedule
        self.scaling = scaling

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, row_costs: Any = None, groups: Any = None) -> Self:
        """Learn the rule.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            Numbers, categories, text, booleans and dates. Values may be missing.
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), default=None
            Only their ratios matter.
        row_costs : array or frame of shape (n_samples, n_decisions), default=None
            What each decision would cost for each row, in place of `costs`. A frame is matched by its labels, and
            may have further decisions.
        groups : array of shape (n_samples,), default=None
            Rows of one group, such as a polygon or a patient, are held out together, as copies of a row always are.
        """
        self.model_ = learn_rule(*self._pose(X, y, sample_weight, row_costs, groups))
        return self

    def _pose(
        self, X: Any, y: Any, sample_weight: Any, row_costs: Any, groups: Any
    ) -> tuple[Sample, Doubles, RuleSettings]:
        """Learn the features and the classes, and return the arguments of `learn_rule`."""
        require(y is not None, "BoundaryClassifier requires y to be passed, but the target y is None")
        require(row_costs is None or self.costs is None, "costs and row_costs each set the costs; give only one")
        settings = self._settings()
        if is_lazy(X):
            (X, y, given, row_costs, groups), factors = gather(
                (X, y, sample_weight, row_costs, groups), QUOTA, settings.seed
            )
            sample_weight = factors * (1 if given is None else np.asarray(given))
        rows, features = self._learn_basis(X, y)
        y = column_or_1d(y, warn=True)
        check_consistent_length(rows, y, groups)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        classes = self.classes_.tolist()
        if row_costs is None:
            costs, further = _cost_matrix(self.costs, classes)
        else:
            row_costs, further = _by_decision(row_costs, classes)
            costs = 1 - np.eye(len(classes), len(classes) + len(further))
        sample = Sample(
            rows,
            features,
            labels,
            tuple(classes),
            None if groups is None else _group_numbers(groups),
            None if sample_weight is None else np.asarray(sample_weight, np.float64),
            row_costs,
            further=further,
        )
        recalls = self.min_recall
        if hasattr(recalls, "items"):  # 1, 1.0 and True are one label, however each is written
            recalls = {classes[classes.index(key)] if key in classes else key: share for key, share in recalls.items()}
        settings = RuleSettings(
            **asdict(settings) | {"monotonic_cst": self._directions(features), "min_recall": recalls}
        )
        return sample, costs, settings

    @classmethod
    def from_model(cls, rule: Rule) -> Self:
        """A fitted estimator around a rule, such as one read from a model file."""
        settings = {name: getattr(rule.settings, name) for name in rule.settings.__struct_fields__}
        estimator = cls(
            None if rule.costs_by_row else _given_costs(rule), random_state=settings.pop("seed"), **settings
        )
        estimator.model_, estimator.classes_, estimator.transformer_ = rule, np.array(rule.classes), None
        adopt_features(estimator, rule.features)
        return estimator

    @lazy_on_dask
    def predict(self, X: Any) -> Any:
        """The decision for each row."""
        return self._over_rows(X, lambda rows: self.decisions_.take(self.model_.decide(rows)))

    @lazy_on_dask
    def decision_function(self, X: Any) -> Any:
        """The formula's score, rising towards `classes_[1]`; or a column for each decision, the highest winning."""
        return self._over_rows(X, lambda rows: _lone(self.model_.standings(rows)).T)

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class. Under unequal costs the likeliest class need not be the one to decide."""
        return self._over_rows(X, lambda rows: self.model_.probabilities(rows))

    @available_if(lambda self: self.basis == "scorecard")
    @lazy_on_dask
    def points(self, X: Any) -> Any:
        """Each row's score on the card. Without `scaling` that is `decision_function`."""
        return self._over_rows(X, lambda rows: self.model_.score_formula.score(rows).astype(np.int64))

    def explain(self, X: Any) -> Any:
        """What each feature adds to each row's score, against the average training row.

        Returns
        -------
        array of shape (n_samples, n_features), or a pandas frame if `X` is one
            With `baseline_`, each row sums to `decision_function`. Where there is a score for each decision, the array
            has a third axis for them; with the solver "paper", for the pairs of classes. With a transformer as the
            basis, the features are its outputs.
        """
        added = self._contributions(X)
        if added.ndim > 2 or not hasattr(X, "iloc"):
            return added
        import pandas as pd

        return pd.DataFrame(added, X.index, [feature.name for feature in self.model_.features])

    def reasons(self, X: Any, n: int = 3) -> Array:
        """Shape (n_samples, n): what speaks most for each decision, such as "income is low", and then None."""
        require(_whole("n", n) >= 1, f"n is {n}; give how many reasons to name")

        def name(rows: Array) -> Array:
            positions, texts = self.model_.reasons(rows, n)
            return np.array(texts, object)[positions.T]

        return self._over_rows(X, name)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, row_costs: Any = None) -> float:
        """The share of the avoidable cost that the rule avoids: 1 for each row's cheapest decision, 0 for its dearest.

        Where every mistake costs the same, that is the accuracy. A rule fitted to costs by row is judged by each
        class's mean costs, unless `row_costs` are given here too. An unknown class counts as the worst mistake.
        """
        decided, y = np.asarray(self._positions(X)), column_or_1d(y)
        check_consistent_length(decided, y, sample_weight, row_costs)
        rule, positions = self.model_, np.arange(len(y))
        if row_costs is None:
            known = {label: position for position, label in enumerate(rule.classes)}
            table, positions = rule.costs, np.array([known.get(label, -1) for label in y.tolist()])
            require(positions.max() >= 0, f"y holds none of the rule's classes, which are {list(rule.classes)}")
        else:
            table, others = _by_decision(row_costs, list(rule.decisions))
            require(
                not others and table.shape[1:] == (len(rule.decisions),) and np.isfinite(table).all(),
                f"row_costs needs a number in each row for each of the rule's decisions, {list(rule.decisions)}",
            )
        regrets = table - table.min(axis=1, keepdims=True)
        regrets = np.vstack([regrets, np.full(regrets.shape[1], regrets.max())])
        spent, most = np.average([regrets[positions, decided], regrets.max(axis=1)[positions]], 1, sample_weight)
        return float((most - spent) / most) if most else 1.0

    def times_chosen(
        self, X: Any, y: Any, sample_weight: Any = None, *, row_costs: Any = None, groups: Any = None
    ) -> dict[str, int]:
        """For each term, how many of up to five folds choose a term on the same features. Give what `fit` was given."""
        check_is_fitted(self)
        sample, costs, settings = clone(self)._pose(X, y, sample_weight, row_costs, groups)
        names = ([feature.name for feature in each.features] for each in (sample, self.model_))
        require(next(names) == next(names), "X has other features than the rule; give the rows that it was fitted to")
        return cross_validate(sample, costs, settings).times_chosen(
            self.model_.discriminant.terms, self.model_.features
        )

    def formula(self) -> str:
        """The rule as text, in the names, units and labels of the training data. It is the model exactly."""
        check_is_fitted(self)
        return self.model_.formula()

    @property
    def decisions_(self) -> Array:
        rule = self.model_
        if not rule.further:
            return self.classes_
        is_mixed = self.classes_.dtype == object or len(set(map(type, rule.decisions))) > 1
        return np.array(rule.decisions, object if is_mixed else None)

    @property
    def baseline_(self) -> Any:
        return _lone(baseline(self.model_.discriminant, self.model_.means))

    @property
    def history_(self) -> Doubles:
        return self.model_.history.costs

    @property
    def path_(self) -> Path | None:
        return self.model_.path

    @property
    def scorecard_(self) -> dict[str, Any] | None:
        return self.model_.scorecard()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.basis != "scorecard"
        return tags

    @lazy_on_dask
    def _positions(self, X: Any) -> Any:
        return self._over_rows(X, lambda rows: self.model_.decide(rows))

    def _contributions(self, X: Any) -> Any:
        def spread(rows: Array) -> Doubles:
            formula = self.model_.discriminant
            added = np.zeros((len(formula.constants), rows.shape[1], len(rows)))
            added[:, formula.used] = contributions(formula, self.model_.means, rows).swapaxes(0, 1)
            return _lone(added).T

        require(not is_lazy(X), "explain takes rows in memory; call it on each partition")
        return self._over_rows(X, spread)

    def _over_rows(self, X: Any, compute: Callable[[Array], Array]) -> Any:
        """Every prediction passes through here."""
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        if self.transformer_ is None:
            return compute(read_rows(self, X, self.model_.features))
        validate_data(self, X, skip_check_array=True, reset=False)
        return compute(_dense(self.transformer_.transform(X)))

    def _learn_basis(self, X: Any, y: Any) -> tuple[Array, Features]:
        if not hasattr(self.basis, "fit_transform"):
            self.transformer_ = None
            return learn_rows(self, X, y)
        validate_data(self, X, skip_check_array=True)
        self.transformer_ = clone(self.basis)
        rows = _dense(self.transformer_.fit_transform(X, y))
        try:
            names = self.transformer_.get_feature_names_out()
        except AttributeError:  # the transformer, or a step of it, does not name its outputs
            names = [f"term{position}" for position in range(rows.shape[1])]
        return rows, tuple(Feature(str(name)) for name in names)

    def _directions(self, features: Features) -> Any:
        """`monotonic_cst` by the features' names."""
        given, names = self.monotonic_cst, [feature.name for feature in features]
        if given is None:
            return None
        require(self.transformer_ is None, "`monotonic_cst` cannot see through a transformer; choose a named basis")
        if hasattr(given, "items"):
            by_position = {at: name for at, name in enumerate(names) if str(at) not in names}
            named = {by_position.get(key, key): direction for key, direction in given.items()}
            require(len(named) == len(given), "`monotonic_cst` has a feature both by name and by position; give one")
            return named
        require(
            np.shape(given) == (len(names),),
            f"`monotonic_cst` has shape {np.shape(given)}; give 1, -1 or 0 for each of the {len(names)} features",
        )
        return dict(zip(names, given, strict=True))

    def _settings(self) -> RuleSettings:
        state = self.random_state or 0
        return RuleSettings(
            basis="linear" if hasattr(self.basis, "fit_transform") else self.basis,
            max_terms=None if self.max_terms is None else _whole("max_terms", self.max_terms),
            terms=None if self.terms is None else _whole("terms", self.terms),
            screen=None if self.screen is None else _whole("screen", self.screen),
            solver=self.solver,
            weighting=self.weighting,
            schedule=tuple(map(float, self.schedule)),
            scaling=self.scaling,
            seed=int(state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31 - 1)),
        )


def _group_numbers(groups: Any) -> Array:
    try:
        return np.unique(column_or_1d(groups), return_inverse=True)[1]
    except TypeError as error:
        raise InputError("`groups` holds missing values, or text among numbers; give every row a group") from error


def _whole(name: str, value: Any) -> int:
    require(isinstance(value, int | np.integer), f"{name} is {value!r}; give a whole number")
    return int(value)


def _lone(sums: Array) -> Any:
    """Without the first axis, if there is only one sum."""
    return sums[0] if len(sums) == 1 else sums


def _dense(values: Any) -> Doubles:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float64)


def _given_costs(rule: Rule) -> Any:
    """In the form that `fit` reads again."""
    return _LabelledCosts(rule.costs, rule.classes, rule.further) if rule.further else rule.costs


class _LabelledCosts(NamedTuple):
    """Stands in for a frame, which a loaded model cannot count on pandas for."""

    matrix: Doubles
    classes: tuple
    further: tuple


def _cost_matrix(costs: Any, classes: list) -> tuple[Doubles, tuple]:
    """The matrix and the further decisions. A frame's rows are true classes, unless its axes' names say otherwise."""
    if costs is None:
        return 1 - np.eye(len(classes)), ()
    if isinstance(costs, _LabelledCosts):
        require(list(costs.classes) == classes, f"the costs are for the classes {list(costs.classes)}; give new ones")
        return costs.matrix, costs.further
    if not hasattr(costs, "columns"):
        return _numbers(costs), ()
    require(hasattr(costs, "loc"), "this frame of costs has no row labels; give a pandas frame or an array")
    rows, columns = (str(axis.name).lower() for axis in costs.axes)
    if rows.startswith(("deci", "predict")) or columns.startswith(("tru", "actual")):
        costs = costs.T
    values, further = _by_decision(costs, classes, costs.index)
    truths = _positions(costs.index, classes, "row")
    for label in {*map(str, costs.index.delete(truths))} - {*map(str, costs.columns)}:
        raise InputError(
            f"the costs have a row for {label!r}, which is none of the classes {classes}; if the rows are decisions, "
            'name the index "decision"'
        )
    return values[truths], further


def _by_decision(costs: Any, classes: list, truths: Any = ()) -> tuple[Doubles, tuple]:
    """With the columns of the classes first, and the labels of the others.

    A fold of a cross-validation may lack a class. That is among the `truths`, and so no further decision.
    """
    values = _numbers(costs)
    if not hasattr(costs, "columns"):
        return values, ()
    labels, positions = list(costs.columns), _positions(costs.columns, classes, "column")
    others = [at for at, label in enumerate(labels) if at not in positions and str(label) not in map(str, truths)]
    return values[:, positions + others], tuple(np.asarray(labels[at]).item() for at in others)


def _numbers(costs: Any) -> Doubles:
    try:
        return np.array(costs, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("the costs must be a table of numbers; in a frame, labels belong in the index") from error


def _positions(labels: Any, classes: list, line: str) -> list[int]:
    """Where each class stands among a frame's labels, which a CSV header will have turned into text."""
    positions = []
    for wanted in classes:
        found = [position for position, label in enumerate(labels) if label == wanted or str(label) == str(wanted)]
        require(len(found) == 1, f"the costs need one {line} for the class {wanted!r}; they have {list(labels)}")
        positions += found
    return positions

"""The scikit-learn face of a rule."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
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
from limen.maths.rule.settings import PAPER_SCHEDULE, RuleSettings


class BoundaryClassifier(ClassifierMixin, BaseEstimator):
    """A short formula that makes the decision of least expected cost.

    Parameters
    ----------
    costs : array or frame of shape (n_classes, n_classes), default=None
        `costs[true class, decision]`, laid out as a confusion matrix. An array follows the order of `classes_`.
        A pandas frame is matched by its labels, and its rows are decisions if its index is named "decision".
        By default every mistake costs 1.
    basis : {"auto", "linear", "squares", "quadratic"} or transformer, default="auto"
        "auto" grows the formula from linear terms, hinges, steps, categories and products of two, and keeps the
        simplest that held-out rows cannot tell from the best. The outputs of a transformer enter linearly.
    max_terms : int, default=None
        The most terms to use: by default 30 for "auto", and all of any other basis.
        With more than two classes, all formulas share them.
    terms : int, default=None
        Take the grown formula of this many terms, whatever validation prefers. See `path_`.
    screen : int, default=None
        Keep only this many features: those best correlated with the difference in cost between decisions.
    solver : {"auto", "paper"}, default="auto"
        "paper" runs Zenkov's iteration as published: unregularised, and sensitive to the units of the columns.
    weighting : {"absolute", "squared"}, default="absolute"
        For "paper": weigh a row by `exp(-W |score|)` or by `exp(-W score^2)`.
    schedule : sequence of float, default=()
        For "paper": `W` at each step after ordinary least squares. By default four steps at each of 2, 4, 6 and 8,
        and at higher values for as long as the cost still falls.
    random_state : int, RandomState or None, default=None
        Draws the folds, and the rows of a very large table. None gives the same formula as 0.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    model_ : Rule
        Everything that was learned, as plain data.
    history_ : ndarray of shape (n_steps,)
        The mean cost on the training rows at each step of the solver.
    path_ : Path or None
        For the basis "auto": `costs[n]` and `errors[n]` are the held-out cost of `n` terms and its standard error.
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
        screen: int | None = None,
        weighting: Any = "absolute",
        schedule: Sequence[float] = PAPER_SCHEDULE,
    ) -> None:
        self.costs = costs
        self.basis = basis
        self.max_terms = max_terms
        self.solver = solver
        self.random_state = random_state
        self.terms = terms
        self.screen = screen
        self.weighting = weighting
        self.schedule = schedule

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, row_costs: Any = None, groups: Any = None) -> Self:
        """Learn the rule.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            Numbers, categories, text, booleans and dates. Values may be missing.
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), default=None
            Only their ratios matter.
        row_costs : array or frame of shape (n_samples, n_classes), default=None
            What each decision would cost for each row, in place of `costs`. A frame is matched by its labels.
        groups : array of shape (n_samples,), default=None
            Rows of one group, such as a polygon or a patient, are held out together, as copies of a row always are.
        """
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
        sample = Sample(
            rows,
            features,
            labels,
            tuple(classes),
            None if groups is None else column_or_1d(groups),
            sample_weight,
            None if row_costs is None else _by_decision(row_costs, classes),
        )
        costs = 1 - np.eye(len(classes)) if self.costs is None else _cost_matrix(self.costs, classes)
        self.model_ = learn_rule(sample, costs, settings)
        return self

    @classmethod
    def from_model(cls, rule: Rule) -> Self:
        """A fitted estimator around a rule, such as one read from a model file."""
        settings = {name: getattr(rule.settings, name) for name in rule.settings.__struct_fields__}
        estimator = cls(None if rule.costs_by_row else rule.costs, random_state=settings.pop("seed"), **settings)
        estimator.model_, estimator.classes_, estimator.transformer_ = rule, np.array(rule.classes), None
        adopt_features(estimator, rule.features)
        return estimator

    @lazy_on_dask
    def predict(self, X: Any) -> Any:
        """The class to decide for each row."""
        return self._over_rows(X, lambda rows: self.classes_.take(self.model_.decide(rows)))

    @lazy_on_dask
    def decision_function(self, X: Any) -> Any:
        """The formula's score, positive for `classes_[1]`; with more classes a column each, the highest winning."""
        return self._over_rows(X, lambda rows: self.model_.standings(rows)[0 if len(self.classes_) == 2 else ...].T)

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class. Under unequal costs the likeliest class need not be the one to decide."""
        return self._over_rows(X, lambda rows: self.model_.probabilities(rows))

    def formula(self) -> str:
        """The rule as text, in the names, units and labels of the training data. It is the model exactly."""
        check_is_fitted(self)
        return self.model_.formula()

    @property
    def history_(self) -> Doubles:
        return self.model_.history.costs

    @property
    def path_(self) -> Path | None:
        return self.model_.path

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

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
            seed=int(state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31 - 1)),
        )


def _whole(name: str, value: Any) -> int:
    require(isinstance(value, int | np.integer), f"{name} is {value!r}; give a whole number")
    return int(value)


def _dense(values: Any) -> Doubles:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float64)


def _cost_matrix(costs: Any, classes: list) -> Doubles:
    """A frame's rows are true classes, unless the names of its axes say otherwise."""
    if not hasattr(costs, "columns"):
        return _numbers(costs)
    require(hasattr(costs, "loc"), "this frame of costs has no row labels; give a pandas frame or an array")
    rows, columns = (str(axis.name).lower() for axis in costs.axes)
    if rows.startswith(("deci", "predict")) or columns.startswith(("tru", "actual")):
        costs = costs.T
    # A fold of a cross-validation may lack a class, which then has a row too.
    return _by_decision(costs, classes, costs.index)[_positions(costs.index, classes, "row")]


def _by_decision(costs: Any, classes: list, absent: Any = ()) -> Doubles:
    values = _numbers(costs)
    if not hasattr(costs, "columns"):
        return values
    positions = _positions(costs.columns, classes, "column")
    for label in (label for at, label in enumerate(costs.columns) if at not in positions):
        require(
            str(label) in map(str, absent),
            f"the costs have a column for {label!r}, which is none of the classes {classes}; a rule decides only "
            "among those, so leave it out",
        )
    return values[:, positions]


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

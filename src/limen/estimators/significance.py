"""Find the rest of a class from examples of it, as a scikit-learn estimator."""

from typing import Any, Self

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from limen.core.records import Floats, Mask, require
from limen.core.sample import Sample, Selection
from limen.errors import InputError
from limen.estimators.foreign import foreign_learner
from limen.estimators.inputs import adopt_features, learn_rows, read_rows
from limen.estimators.lazy import gather, gather_with_marked, is_lazy, lazy_on_dask
from limen.maths.find.assessment import Assessment
from limen.maths.find.learn import QUOTA, exclusions, learn_finder
from limen.maths.find.model import Finder
from limen.maths.find.p_values import benjamini_hochberg
from limen.maths.find.settings import Calibration, Criterion, FindSettings
from limen.maths.find.threshold import Curve
from limen.maths.rule.formula import Formula


class SignificanceClassifier(ClassifierMixin, BaseEstimator):
    """Find the members of one class among unlabelled rows, with the threshold chosen from the data.

    Implements Jeon and Landgrebe, "Optimal Significance Testing for Partially Supervised Classification".

    Parameters
    ----------
    statistic : {"auto", "gaussian", "mixture", "rule"} or estimator, default="auto"
        What scores a row. "auto" is learned from examples against unlabelled rows; "gaussian" is the paper's squared
        Mahalanobis distance; "mixture" allows sub-classes; "rule" is a readable formula. A scikit-learn classifier is
        fitted to examples against unlabelled rows, and an outlier detector to the examples.
    criterion : {"overlap", "balanced", "total"}, default="overlap"
        Maximise the expected F1 of what is found; or minimise the mean of the miss rate and the false-alarm rate, or
        the cost of all mistakes.
    miss_cost : float, default=1.0
        With "total", the cost of a miss when a false alarm costs 1.
    share : float, default=None
        The class's share of the unlabelled rows, if known.
    acceptance : float, default=None
        Accept this fraction of the class, and choose nothing.
    calibration : {"held-out", "chi2"}, default="held-out"
        Where the class's own score distribution comes from. "chi2" is the paper's, and needs "gaussian".
    random_state : int, RandomState instance or None, default=None
    false_discovery_rate : float, default=None
        Accept as many rows as possible while at most this fraction of them is expected not to be of the class.
    selection : {"random", "drawn"}, default="random"
        How the examples were chosen: at random from the class, or in patches where it is plainest, as the pixels of
        polygons are. Give `fit` the polygon of each as its group.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        `classes_[1]` marks examples and found rows.
    threshold_ : float
        A row is found when `score_samples` reaches this.
    acceptance_ : float
        The fraction of the class that the threshold accepts.
    share_ : float
        The class's share of the unlabelled rows, as the threshold assumes it. `assessment_` says if it may be quoted.
    share_interval_ : tuple of float
        Its 90% interval; from 0 where it has only an upper bound, and (0, 1) where the examples support none.
    assessment_ : Assessment
        The expected miss rate, false-alarm rate and precision, or the reason why they are withheld.
    curve_ : Curve
        `threshold`, `acceptance`, `accepted`, `miss_rate`, `false_alarm_rate`, `balanced_error` and `total_error`.
    model_ : Finder
        All of the above as plain data.

    Examples
    --------
    >>> import numpy as np, limen
    >>> X = np.random.default_rng(0).normal(size=(3000, 2))
    >>> X[1000:, 0] += 6  # the first thousand rows are the class, and a hundred of them are known
    >>> model = limen.SignificanceClassifier(random_state=0).fit(X, np.arange(3000) < 100)
    >>> round(model.share_, 1), model.predict([[0, 0], [6, 0]]).tolist()
    (0.3, [True, False])
    """

    def __init__(
        self,
        statistic: Any = "auto",
        criterion: Criterion = "overlap",
        miss_cost: float = 1.0,
        share: float | None = None,
        acceptance: float | None = None,
        calibration: Calibration = "held-out",
        random_state: Any = None,
        false_discovery_rate: float | None = None,
        selection: Selection = "random",
    ) -> None:
        self.statistic = statistic
        self.criterion = criterion
        self.miss_cost = miss_cost
        self.share = share
        self.acceptance = acceptance
        self.calibration = calibration
        self.random_state = random_state
        self.false_discovery_rate = false_discovery_rate
        self.selection = selection

    def fit(self, X: Any, y: Any, groups: Any = None, not_: Any = None) -> Self:
        """Learn the statistic and choose the threshold.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            Numbers, categories, text, booleans and dates. Values may be missing.
        y : array of shape (n_samples,)
            Two values: the greater marks known examples, the other unlabelled rows.
        groups : array of shape (n_samples,), default=None
            Rows of one group, such as a polygon or a customer, are held out together, as copies of a row always are.
        not_ : array of shape (n_samples,), default=None
            True for counter-examples: rows that are known not to be of the class. They are never found.
            Of a Dask collection, all of these are fetched.
        """
        require(y is not None, "SignificanceClassifier requires y to be passed, but the target y is None")
        settings = self._settings()
        learner = None if isinstance(self.statistic, str) else foreign_learner(self.statistic)
        is_sampled = is_lazy(X)
        if is_sampled and not_ is not None:
            X, y, groups, not_ = gather_with_marked((X, y, groups), not_, QUOTA, settings.seed)
        elif is_sampled:
            X, y, groups = gather((X, y, groups), QUOTA, settings.seed)[0]
        rows, features = learn_rows(self, X, y)
        y = column_or_1d(y, warn=True)
        check_consistent_length(rows, y, groups, not_)
        check_classification_targets(y)
        classes = np.unique(y)
        require(len(classes) > 1, "y holds one class only; mark the examples with 1 and the unlabelled rows with 0")
        require(
            len(classes) == 2,
            f"Only binary classification is supported. y holds {len(classes)} values; pass `y == wanted` instead",
        )
        is_example = y == classes[1]
        if groups is not None:
            groups = np.unique(np.asarray(groups).ravel().astype(str), return_inverse=True)[1]
        labels = is_example - 1
        if not_ is not None:
            not_ = column_or_1d(not_)
            require(np.isin(not_, (0, 1)).all(), "`not_` must be True for counter-examples and False for other rows")
            for row in np.flatnonzero(is_example & (not_ == 1))[:1]:
                which = "a row" if is_sampled else f"row {row}"
                raise InputError(f"{which} is both an example and a counter-example; take it out of y or `not_`")
            labels[not_ == 1] = 1
        sample = Sample(rows, features, labels, (classes[1], classes[0]), groups, selection=self.selection)
        finder = learn_finder(sample.take(QUOTA.draw(sample.labels, settings.seed)[0]), settings, learner)
        finder = finder.among_all_rows(int(is_example.sum()), len(rows))
        finder = msgspec.structs.replace(finder, classes=tuple(classes.tolist()), excluded=exclusions(rows, labels))
        self.classes_, self.model_ = classes, finder
        return self

    @classmethod
    def from_model(cls, finder: Finder) -> Self:
        """A fitted estimator around a model, such as one read from a file."""
        settings = msgspec.structs.asdict(finder.settings)
        del settings["top"], settings["threshold"]
        estimator = cls(random_state=settings.pop("seed"), **settings)
        estimator.model_, estimator.classes_ = finder, np.array(finder.classes)
        adopt_features(estimator, finder.features)
        return estimator

    @lazy_on_dask
    def score_samples(self, X: Any) -> Any:
        """The statistic of each row: higher is more like the class. For "gaussian", minus the squared distance."""
        return self._scores(X)

    @lazy_on_dask
    def decision_function(self, X: Any) -> Any:
        """The score less the threshold: positive for the rows that are found."""
        scores = self._scores(X)
        # A score equal to the threshold is accepted, so the zero lies one step lower.
        scores -= np.nextafter(np.float32(max(self.threshold_, -1e38)), np.float32(-np.inf))
        return scores

    @lazy_on_dask
    def predict(self, X: Any) -> Any:
        """`classes_[1]` for the rows that are found, else `classes_[0]`."""
        scores = self._scores(X)
        return self.classes_.take(self.model_.decide(scores).view(np.uint8))

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Any:
        """The probability that an unlabelled row is not, and is, of the class.

        The threshold is not at one half: "overlap" accepts from half the expected F1, and "balanced" from the share.
        """
        scores = self._scores(X)
        probability = self.model_.membership.probability(scores)
        return np.column_stack([1 - probability, probability])

    @lazy_on_dask
    def p_values(self, X: Any) -> Any:
        """For each row, the chance that a member of the class scores as low."""
        scores = self._scores(X)
        return self.model_.p_values(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean of the fractions of examples found and of other rows not found.

        Plain accuracy would reward finding nothing; this ranks models as `limen.separation_score` does.
        """
        return float(balanced_accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def outsiders(self, X: Any, false_discovery_rate: float = 0.1) -> Mask:
        """The rows that are confidently not of the class: on average at most that fraction of them are members."""
        return benjamini_hochberg(np.asarray(self.p_values(X)), false_discovery_rate)

    def formula(self) -> str:
        """With the statistic "rule", the formula and its threshold as text."""
        check_is_fitted(self)
        require(isinstance(self.model_.statistic, Formula), "only the statistic 'rule' has a formula; fit with that")
        return self.model_.formula()

    @property
    def threshold_(self) -> float:
        return self.model_.threshold

    @property
    def acceptance_(self) -> float:
        return self.model_.acceptance

    @property
    def share_(self) -> float:
        return self.model_.membership.share

    @property
    def share_interval_(self) -> tuple[float, float]:
        return self.assessment_.share_interval or (0.0, 1.0)

    @property
    def assessment_(self) -> Assessment:
        return self.model_.assess()

    @property
    def curve_(self) -> Curve:
        return self.model_.curve

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = isinstance(self.statistic, str)
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    def _scores(self, X: Any) -> Floats:
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        require(
            self.model_.radius == 0,
            "this model lets neighbouring pixels help decide, and rows have none; map a scene with limen.apply, or "
            "run find again with no_neighbours=True",
        )
        return self.model_.score(read_rows(self, X, self.model_.features))

    def _settings(self) -> FindSettings:
        def number(value: float | None) -> Any:
            return None if value is None else float(value)

        is_seed = isinstance(self.random_state, int | np.integer)
        return FindSettings(
            statistic=self.statistic if isinstance(self.statistic, str) else "auto",  # type: ignore[arg-type]
            criterion=self.criterion,
            miss_cost=number(self.miss_cost),
            share=number(self.share),
            acceptance=number(self.acceptance),
            calibration=self.calibration,
            false_discovery_rate=number(self.false_discovery_rate),
            seed=int(self.random_state if is_seed else check_random_state(self.random_state).randint(2**31 - 1)),
        )

"""Redraw Figures 1 to 7 of Zenkov's paper beside this file, and print its simulations and its diagnosis study.

python docs/figures/zenkov.py
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from limen import BoundaryClassifier

STYLES = {"linear": ("#0072b2", "o"), "squares": ("#009e73", "s"), "quadratic": ("#d55e00", "^")}


@dataclass(frozen=True)
class Example:
    """Class 1 is standard normal, and class 2 has this mean and covariance. They are labelled 0 and 1."""

    mean: tuple
    covariance: tuple
    first_prior: float = 0.6
    false_alarm: float = 3  # the paper's C21; its C12 is 1

    @property
    def costs(self):
        return np.array([[0, self.false_alarm], [1, 0]])

    def draw(self, count, seed=0):
        rng = np.random.default_rng(seed)
        labels = (rng.random(count) > self.first_prior).astype(int)
        second = rng.multivariate_normal(self.mean, self.covariance, count)
        return np.where(labels[:, None], second, rng.normal(size=second.shape)), labels

    def joint(self, points):
        """Each class's density times its prior, with shape (points, classes)."""
        first = multivariate_normal(np.zeros(len(self.mean))).pdf(points)
        second = multivariate_normal(self.mean, self.covariance).pdf(points)
        return np.column_stack([self.first_prior * first, (1 - self.first_prior) * second])

    def true_cost(self, decide=None):
        """Of a function from points to labels, or else of the Bayes rule, integrated over a grid."""
        axis, step = np.linspace(-14, 16, 30_001 if len(self.mean) == 1 else 601, retstep=True)
        points = np.stack(np.meshgrid(*[axis] * len(self.mean)), axis=-1).reshape(-1, len(self.mean))
        risks = self.joint(points) @ self.costs * step ** len(self.mean)
        return risks[np.arange(len(points)), decide(points) if decide else risks.argmin(axis=1)].sum()


UNEVEN = Example((2,), ((2.25,),), first_prior=0.4, false_alarm=2)
FAR = Example((4,), ((2.25,),))
NEAR = Example((1,), ((2.25,),))
PLANE = Example((0, 4), ((6, 2), (2, 4)))


def draw_discriminant(axes):
    x = np.linspace(-6, 6, 1201)
    joint = UNEVEN.joint(x[:, None])
    losses = joint / joint.sum(axis=1, keepdims=True) @ UNEVEN.costs
    discriminant = losses[:, 0] - losses[:, 1]
    for position, colour in enumerate(("#0072b2", "#d55e00")):
        density = joint[:, position] / np.trapezoid(joint[:, position], x)
        axes.plot(x, density, ":", color=colour, label=f"density of class {position + 1}")
        axes.plot(x, losses[:, position], "--", color=colour, label=f"loss of deciding {position + 1}")
    axes.plot(x, discriminant, "k", label="discriminant")
    for root in x[np.flatnonzero(np.diff(np.sign(discriminant)))] + 0.005:
        axes.plot(root, 0, "ko")
        axes.annotate(f"{root:.1f}", (root, 0), (7 * np.sign(root), -13), textcoords="offset points", ha="center")
    axes.axhline(0, color="grey", linewidth=0.5)
    axes.set(xlabel="x", title="Only the roots of the discriminant matter")


def draw_root_distances(axes):
    deviation = np.linspace(1.05, 3, 200)
    for mean in (0, 0.5, 1, 2, 4):
        a, b, c = 1 - deviation**2, -2 * mean, mean**2 + 2 * deviation**2 * np.log(deviation)
        axes.plot(deviation, np.sqrt(b**2 - 4 * a * c) / np.abs(a), label=f"m = {mean}")
    axes.set(xlabel="deviation k of class 2", ylabel="distance between the roots", ylim=(0, 15))
    axes.set(title="Equal priors and costs")


def draw_iterations(axes, example, count):
    rows, labels = example.draw(count)
    for basis in STYLES if rows.shape[1] == 2 else ("linear", "quadratic"):
        model = BoundaryClassifier(example.costs, basis, solver="paper", schedule=np.repeat([2, 4, 6, 8], 4))
        history = model.fit(rows, labels).history_
        axes.plot(1 + np.arange(len(history)), history, color=STYLES[basis][0], marker=STYLES[basis][1], label=basis)
    estimated = (QuadraticDiscriminantAnalysis().fit(rows, labels).predict_proba(rows) @ example.costs).argmin(axis=1)
    axes.axhline(example.true_cost(), color="k", linewidth=1, label="Bayes rule, exact")
    axes.axhline(example.costs[labels, estimated].mean(), color="grey", linestyle="-.", label="fitted Gaussians")
    axes.set_xticks([1, 2, 6, 10, 14], ["1", "2\nW = 2", "6\nW = 4", "10\nW = 6", "14\nW = 8"])
    mean = example.mean if rows.shape[1] == 2 else example.mean[0]
    axes.set(xlabel="step", ylabel="cost on the sample", title=f"Class 2 has mean {mean}; {count:,} rows")


def save_figures(folder):
    runs = [(FAR, 500), (FAR, 50_000), (NEAR, 500), (PLANE, 500), (PLANE, 50_000)]
    drawings = [(draw_discriminant,), (draw_root_distances,), *((draw_iterations, *run) for run in runs)]
    for number, (draw, *arguments) in enumerate(drawings, 1):
        figure = Figure(figsize=(6.4, 3.4), layout="constrained")
        axes = figure.subplots()
        draw(axes, *arguments)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        figure.savefig(folder / f"zenkov-{number}.png", dpi=80)


def print_simulations():
    print("| Class 2 | Bayes | Basis | `paper` | `auto` |\n|---|---|---|---|---|")
    for example in (UNEVEN, FAR, NEAR, PLANE):
        for basis in STYLES if example is PLANE else ("linear", "quadratic"):
            models = (
                BoundaryClassifier(example.costs, basis, solver=name, random_state=0) for name in ("paper", "auto")
            )
            costs = " | ".join(f"{example.true_cost(model.fit(*example.draw(50_000)).predict):.4f}" for model in models)
            print(f"| mean {', '.join(map(str, example.mean))} | {example.true_cost():.4f} | {basis} | {costs} |")


def print_diagnosis_study():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    print("\n| Basis | Error | AUC | Held-out error | Held-out AUC |\n|---|---|---|---|---|")
    for basis in ("quadratic", "linear"):
        scaler = StandardScaler().set_output(transform="pandas")  # the published iteration depends on the units
        model = make_pipeline(scaler, BoundaryClassifier(basis=basis, screen=3, solver="paper"))
        held_out = np.empty(len(y))
        for training, test in StratifiedKFold(10, shuffle=True, random_state=0).split(X, y):
            held_out[test] = model.fit(X.iloc[training], y.iloc[training]).predict_proba(X.iloc[test])[:, 1]
        chances = model.fit(X, y).predict_proba(X)[:, 1], held_out
        figures = " | ".join(f"{np.mean((p > 0.5) != y):.2%} | {roc_auc_score(y, p):.3f}" for p in chances)
        print(f"| {basis} | {figures} |")
    print(f"\n{model[-1].formula()}")


if __name__ == "__main__":
    save_figures(Path(__file__).parent)
    print_simulations()
    print_diagnosis_study()

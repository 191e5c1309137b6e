"""The training methods, and the settings of one run."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.budget import Budget, Cost, in_turn
from rbm_pgm.engines.base import MOMENTS
from rbm_pgm.inference.question import Question
from rbm_pgm.learning.cd.expected import cheapest_route
from rbm_pgm.learning.likelihood import row_terms_cost
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.rows import Rows

if TYPE_CHECKING:
    from rbm_pgm.learning.training.history import Monitor


@dataclass(frozen=True)
class TrainingSettings:
    """The options of `train`, checked, with the defaults filled in.

    Attributes
    ----------
    epochs
        Passes over the rows, or iterations of L-BFGS. Cross-validation may ask for part of a pass.
    smoothed
        Whether to fit each column's `Examples.pooled_means` in place of its plain mean. That keeps
        a column which never varies from being taken as certain.
    tolerance
        L-BFGS has converged once its last few dozen iterations gain fewer nats a row than this.
    start_noise
        L-BFGS begins by adding normal noise of this scale to the weights.
    """

    method: LearningRule
    epochs: float
    learning_rate: float
    batch_size: int = 100
    decay: bool = True
    k: int = 1
    temperatures: int = 1
    weight_decay: float = 1e-4
    centred: bool = True
    smoothed: bool = False
    tolerance: float = 0.0
    start_noise: float = 0.0


@dataclass(frozen=True)
class LearningRule:
    """A learning rule, with its cost and its defaults.

    Attributes
    ----------
    negative_phase
        For ascent on minibatches, the name of a method of `StochasticAscent`, which is imported
        late because it loads numba. None for L-BFGS on the exact gradient.
    options
        The options that it uses, of those that some method has no use for.
    exact_cost
        The cost of one step's exact computation, if it has any. The budget limits that.
    steps
        The default number of updates or iterations.
    rate
        The default learning rate, for columns whose variances sum to 1.
    temperatures
        The default number of replicas of each chain.
    """

    name: str
    negative_phase: str | None
    options: tuple[str, ...] = ("batch_size", "learning_rate", "decay", "k")
    exact_cost: Callable[[Question, Examples, TrainingSettings], Cost] | None = None
    steps: int = 10_000
    rate: float = 0.5
    temperatures: int = 1

    @property
    def has_batches(self) -> bool:
        return self.negative_phase is not None

    def default_epochs(self, examples: Examples, batch_size: int) -> float:
        return self.steps / (math.ceil(len(examples.cells) / batch_size) if self.has_batches else 1)

    def unused(self, given: dict[str, Any]) -> list[str]:
        """Those of the `given_options` that have no effect."""
        optional = {name for method in METHODS.values() for name in method.options}
        return [name for name in given if name in optional and name not in self.options]

    def settings(self, examples: Examples, given: dict[str, Any]) -> TrainingSettings:
        """From the `given_options`, and this method's defaults."""
        batch_size = given.get("batch_size", TrainingSettings.batch_size)
        defaults: dict[str, Any] = {
            "epochs": math.ceil(self.default_epochs(examples, batch_size)),
            # The likelihood's curvature grows with the data's variance, so the step must shrink.
            "learning_rate": self.rate / math.sqrt(max(examples.variance, 1.0)),
            "temperatures": self.temperatures,
        }
        used = {name: given[name] for name in given.keys() - self.unused(given)}
        return TrainingSettings(self, **defaults | used)

    def fit(
        self,
        start: Question,
        examples: Examples,
        settings: TrainingSettings,
        rng: np.random.Generator,
        monitor: Monitor | None = None,
    ) -> RBM:
        """The last model of one run."""
        if not self.has_batches:
            from rbm_pgm.learning.training.lbfgs import maximise_likelihood

            return maximise_likelihood(start, examples, settings, rng, monitor)
        from rbm_pgm.learning.training.stochastic_ascent import StochasticAscent

        return StochasticAscent(start.rbm, examples, settings, rng, start.budget).run(monitor)


def gradient_cost(start: Question, examples: Examples, *_: object) -> Cost:
    return in_turn([start.cost(MOMENTS), row_terms_cost(start, examples.distinct_rows)])


def _expected_cd_cost(start: Question, examples: Examples, settings: TrainingSettings) -> Cost:
    batch = Rows(examples.cells[: settings.batch_size] == 1)
    return cheapest_route(start.rbm, batch, [settings.k], start.budget).cost


METHODS = {
    method.name: method
    for method in (
        LearningRule("exact", None, options=(), exact_cost=gradient_cost, steps=500),
        # Chains that jump can keep up with a model that changes faster.
        LearningRule("jump", "jumping_chains", rate=1.5),
        LearningRule("pcd", "persistent_chains"),
        LearningRule(
            "pt", "tempered_chains", (*LearningRule.options, "temperatures"), temperatures=10
        ),
        LearningRule("cd", "chains_from_batch"),
        LearningRule("expected-cd", "exact_law_of_chains", exact_cost=_expected_cd_cost),
    )
}
METHOD_NAMES = ("auto", *METHODS)


def given_options(**options: Any) -> dict[str, Any]:
    """Those options of `train` that are not at their defaults, checked."""
    given: dict[str, Any] = {}
    for name, value in options.items():
        if name in ("decay", "centred"):
            given |= {} if value else {name: False}
        elif name in ("learning_rate", "weight_decay") and value is not None:
            given[name] = checks.finite_number(value, name, 0)
        elif value is not None and (name, checks.whole_number(value, name)) != ("k", 1):
            given[name] = int(value)
    return given


def is_cheap(cost: Cost, most_effort: float, budget: Budget) -> bool:
    """Judged on the reference processor, so that a choice is the same on every machine."""
    return cost.effort <= most_effort and budget.allows(cost._replace(speed=1.0))

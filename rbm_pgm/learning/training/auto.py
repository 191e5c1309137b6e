"""What `method="auto"` chooses. Each choice comes with a sentence for `Training.choices`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rbm_pgm.engines import rates
from rbm_pgm.engines.base import MOMENTS
from rbm_pgm.inference.question import Question
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.learning.training.methods import METHODS, gradient_cost, is_cheap
from rbm_pgm.learning.training.weight_decay import HELD_OUT_ROWS, WEAKEST_PRECISION, cross_validate

# The exact gradient is chosen if the efforts of the model's marginals, and of the whole gradient,
# are below these. The first admits a 784×16 model.
_CHEAP_MOMENTS, _CHEAP_GRADIENT = 0.012, 0.05
_MOST_ITERATIONS = 1000
# A gain in the mean log-likelihood that is too small to go on for. With N rows, sampling error
# alone costs 1 / 2N nats a parameter, and the tolerance is kept far below that as well.
_TOLERANCE, _TOLERANCE_PER_PARAMETER = 0.002, 0.02
# The default number of updates suits this many hidden units and rows. More of either lengthen the
# run, up to this effort.
_USUAL_HIDDEN, _USUAL_ROWS, _MOST_EFFORT = 20, 100_000, 10.0
_FEWEST_ROWS = 15
# The length of a trial in cross-validation, as a share of the real run.
_TRIAL_SHARE = 0.2
# Overfitting costs about a nat for each parameter, shared among the rows.
_NEGLIGIBLE_OVERFITTING = 0.05


class AutoSettings:
    """The `settings` for a run, and the `reason` for their method.

    `is_new` is whether `start` is a fresh model, and not one that the user gave.
    """

    def __init__(self, start: Question, is_new: bool, examples: Examples, given: dict[str, Any]):
        self._start, self._is_new, self._examples = start, is_new, examples
        self._parameters_per_row = (start.rbm.n_edges + sum(start.rbm.shape)) / examples.size
        chains = "Used persistent chains with jumps, as "
        if given.keys() & {"batch_size", "learning_rate"}:
            name, self.reason = "jump", chains + "a batch size or a learning rate was given."
        elif self._gradient_is_cheap():
            name, self.reason = "exact", "Used the exact gradient, as it is cheap at this size."
        else:
            name, self.reason = "jump", chains + "the exact gradient is expensive at this size."
        self.settings = self._usual = METHODS[name].settings(examples, given)
        if "epochs" not in given:
            changes = (
                self._longer_run() if self._usual.method.has_batches else self._to_convergence()
            )
            self.settings = replace(self._usual, **{k: changes[k] for k in changes.keys() - given})

        if is_new:
            # Where no pair of columns is correlated, as with parity, weights near 0 are on a
            # plateau. So L-BFGS begins with weights that give the hidden fields a variance of 1.
            noise = 1 / math.sqrt(max(examples.variance, 1.0))
            self.settings = replace(self.settings, start_noise=noise)

    def _gradient_is_cheap(self) -> bool:
        start = self._start
        if start.cost(MOMENTS).effort > _CHEAP_MOMENTS:
            return False
        whole_run = gradient_cost(start, self._examples).times(_MOST_ITERATIONS)
        return is_cheap(whole_run, _CHEAP_GRADIENT * _MOST_ITERATIONS, start.budget)

    def _to_convergence(self) -> dict[str, Any]:
        return {
            "epochs": _MOST_ITERATIONS,
            "tolerance": min(_TOLERANCE, _TOLERANCE_PER_PARAMETER * self._parameters_per_row),
        }

    def _longer_run(self) -> dict[str, Any]:
        """A longer run can take smaller steps, which its chains keep up with better."""
        (m, n), usual = self._start.rbm.shape, self._usual
        per_step = rates.UPDATE_CHAIN + rates.UPDATE_UNIT * (m + n) + rates.UPDATE_WEIGHT * m * n
        affordable = _MOST_EFFORT / (usual.method.steps * usual.batch_size * usual.k * per_step)
        # The power is a rule of thumb: 100 hidden units were found to need ten times the updates.
        wanted = max((n / _USUAL_HIDDEN) ** 1.5, len(self._examples.cells) / _USUAL_ROWS)
        factor = max(min(wanted, affordable), 1.0)
        epochs = math.ceil(factor * usual.method.default_epochs(self._examples, usual.batch_size))
        return {"epochs": epochs, "learning_rate": usual.learning_rate / math.sqrt(factor)}

    def choose_weight_decay(self, validation: Examples | None, rng: np.random.Generator) -> str:
        """Set it in `settings`, to infinity if independent columns are best, and say why."""
        examples, run, method = self._examples, self.settings, self.settings.method
        if round(examples.size) < _FEWEST_ROWS:
            few = f"fewer than {_FEWEST_ROWS} are too few to hold any out"
            return f"Fitted the rows as they are, with no guard against overfitting, as {few}."
        run, weight_decay = replace(run, smoothed=True), WEAKEST_PRECISION / examples.size
        if not self._is_new:
            why = "that suits this many rows; none was held out, since the start may have seen them"
        elif not method.has_batches and self._parameters_per_row <= _NEGLIGIBLE_OVERFITTING:
            why = "there are rows enough for a model of this size"
        else:
            # If the real run is very short, a share of it would learn nothing.
            epochs = _TRIAL_SHARE * max(run.epochs, method.default_epochs(examples, run.batch_size))
            # At the real run's rate a short trial would fit less than it does, and so favour weak
            # decays. At the usual rate its chains would lag more, and so favour strong ones.
            rate = math.sqrt(run.learning_rate * self._usual.learning_rate)
            trial = replace(run, epochs=min(epochs, run.epochs), learning_rate=rate)
            validation = validation if validation and validation.size >= HELD_OUT_ROWS else None
            weight_decay = cross_validate(self._start, examples, validation, trial, rng)
            rows = "the validation rows" if validation else "held-out rows"
            why = f"no weaker one was clearly better on {rows}"
        self.settings = replace(run, weight_decay=weight_decay)
        if math.isinf(weight_decay):
            way = f'To fit the rows regardless, use method="{method.name}".'
            return f"Kept to independent columns, as no trial clearly beat them on {rows}. {way}"
        if examples.counts.max() > 1:
            why += f". Row weights were taken as counts of {examples.size:,.0f} observations"
        return f"Set the weight decay to {weight_decay:.3g}, as {why}."

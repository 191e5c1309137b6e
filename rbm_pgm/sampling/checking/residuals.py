"""The checks that need no Z: each unit against its law given the other layer.

A unit's residual is its state less P(unit = 1 | the other layer). Under the model it averages 0
when multiplied by any function of the other units, and its variance is known.
"""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm.sampling.checking.findings import CheckScores, z_scores
from rbm_pgm.sampling.checking.mixing import Mixing
from rbm_pgm.sampling.checking.samples import (
    BatchSums,
    LayerSamples,
    Pairs,
    Samples,
    Terms,
    across_layers,
    sigmoid_in_place,
    within_layer,
)

# Units are pooled by their log odds, in bins narrow enough to show a 4-bit generator's steps.
_BINS_PER_NAT = 8
_BINS = 128
# The means and scales that standardise the multipliers come from a pilot sample of this size.
_PILOT_CELLS = 1 << 22
_PILOT_DRAWS = 1000
# A field is clipped at this many standard deviations, so that no one draw decides a test.
_FIELD_DEVIATIONS = 3
# The chance that noise alone raises `residual_time`, which is a maximum over the units.
_RESIDUAL_TIME_RISK = 0.05


class Response(NamedTuple):
    """Units pooled by their chance of being on: each bin's cases, mean chance, and share on."""

    cases: Array
    expected: Array
    observed: Array


class Residuals(NamedTuple):
    """The tests, the curve behind one of them, and the allowances made for autocorrelation.

    Attributes
    ----------
    inflation
        The factor by which autocorrelation raises the variance of a typical sum of residuals.
    residual_time
        The longest autocorrelation time of one unit's residual. It is 1 for block Gibbs, however
        slowly that mixes.
    """

    scored: list[CheckScores]
    response: Response
    inflation: float
    residual_time: float


def check_residuals(draws: Samples, mixing: Mixing) -> Residuals:
    across = across_layers(draws.rbm)
    layers = [_LayerResiduals(draws, layer, other, across) for layer, other in draws.tested]
    by_layer = [draws.batch_sums(mixing.batches, layer.terms) for layer in layers]
    inflation, residual_time = _residual_autocorrelation(
        [sums["biases"] for sums in by_layer], mixing
    )
    scored = [
        part
        for layer, sums in zip(layers, by_layer, strict=True)
        for part in layer.scored(sums, inflation, residual_time)
    ]
    binned = [sums["response"] for sums in by_layer]
    off, on = np.sum([part.others[1] for part in binned], axis=0).reshape(2, _BINS)
    cases, excess = off + on, sum(part.total for part in binned)
    shares = (values[cases > 0] / cases[cases > 0] for values in (on - excess, on))
    return Residuals(scored, Response(cases[cases > 0], *shares), inflation, residual_time)


class _LayerResiduals:
    """The residuals of one layer, and what they are multiplied by."""

    def __init__(
        self, draws: Samples, layer: LayerSamples, other: LayerSamples, across: Pairs
    ) -> None:
        self.layer, self.other, self.is_visible = layer, other, layer is draws.visible
        self.across = across if self.is_visible else across.swapped()
        self.within = within_layer(len(layer.names))
        pilot_draws = min(_PILOT_DRAWS, _PILOT_CELLS // max(len(draws.rbm.names), 1))
        pilot = other.at(slice(None, None, max(1, draws.count // pilot_draws)))
        fields = layer.fields(pilot)
        # Each partner is centred on its mean over the draws in which the unit is free to flip. That
        # keeps a wrong bias from showing as a fault of every pair that the unit is in.
        variances = sigmoid_in_place(-np.abs(fields))
        variances *= 1 - variances
        self.centres = self.across.products(variances / variances.sum(axis=1, keepdims=True), pilot)
        self.field_centre = fields.mean(axis=1, keepdims=True)
        deviation = fields.std(axis=1, keepdims=True)
        self.field_scale = 1 / np.maximum(_FIELD_DEVIATIONS * deviation, 1 / _BINS_PER_NAT)

    def terms(self, place: slice) -> Terms:
        """For each check, the sums under test and their variances under the model."""
        states, partners = self.layer.at(place), self.other.at(place)
        fields = self.layer.fields(partners)
        signs = 2 * states - 1
        other_state = sigmoid_in_place(-signs * fields)
        residuals, variances = signs * other_state, other_state * (1 - other_state)

        bins = np.clip(fields * _BINS_PER_NAT + _BINS // 2, 0, _BINS - 1).astype(np.intp).ravel()
        response = [np.bincount(bins, part.ravel(), _BINS) for part in (residuals, variances)]
        bins += _BINS * states.astype(np.uint8).ravel()
        response.append(np.bincount(bins, minlength=2 * _BINS))

        of_units = residuals.sum(axis=1)
        of_pairs = self.across.products(residuals, partners)
        of_pairs -= self.centres * self.across.of_first(of_units)
        fields -= self.field_centre
        fields *= self.field_scale
        np.clip(fields, -1, 1, out=fields)
        return {
            "biases": (of_units, variances.sum(axis=1), np.vecdot(*[residuals] * 2)),
            "fields": (np.vecdot(residuals, fields), np.vecdot(variances, fields * fields)),
            "weights": (of_pairs, self.across.products(variances, partners)),
            "independence": [self.within.products(part, part) for part in (residuals, variances)],
            "response": response,
        }

    def scored(
        self, by_check: Mapping[Hashable, BatchSums], inflation: float, residual_time: float
    ) -> Iterator[CheckScores]:
        def of(check: str, variances: Array | None = None) -> Array:
            sums = by_check[check]
            by_model = inflation * (sums.others[0] if variances is None else variances)
            return z_scores(sums.total, sums.variance, by_model, residual_time)

        def pair_across(cell: int) -> tuple[str, ...]:
            unit, partner = self.across.units(cell)
            return (names[unit], self.other.names[partner])[:: 1 if self.is_visible else -1]

        def pair_within(cell: int) -> tuple[str, ...]:
            return tuple(names[unit] for unit in self.within.units(cell))

        partner_on = by_check["weights"].others[0]
        partner_off = self.across.of_first(by_check["biases"].others[0]) - partner_on
        weights = of(
            "weights", partner_on * (1 - self.centres) ** 2 + partner_off * self.centres**2
        )
        names, within = self.layer.names, of("independence")
        for check in ("biases", "fields"):
            yield CheckScores(check, len(names), of(check), lambda unit: (names[unit],))
        yield CheckScores("weights", weights.size, weights, pair_across)
        if self.within.listed is None:
            pairs = len(names) * (len(names) - 1) // 2
            yield CheckScores("independence", pairs, np.triu(within, 1), pair_within)
        else:
            yield CheckScores("independence", within.size, within, pair_within)
        yield CheckScores(
            "response", int(np.count_nonzero(by_check["response"].total)), of("response")
        )


def _residual_autocorrelation(by_layer: list[BatchSums], mixing: Mixing) -> tuple[float, float]:
    """`inflation` and `residual_time`, from each unit's variance by batches and by draws."""
    from scipy.special import chdtri

    by_batches = np.concatenate([sums.variance for sums in by_layer])
    # One event is added, so that a unit which never flipped counts for nothing.
    by_draws = np.concatenate([np.maximum(*sums.others) for sums in by_layer]) + 1
    if not len(by_draws):
        return 1.0, 1.0
    freedom = max(len(mixing.batches) - 1, 1)
    noise = chdtri(freedom, _RESIDUAL_TIME_RISK / len(by_draws)) / freedom
    inflation = max(by_batches.sum() / by_draws.sum(), 1.0) + mixing.long_lag_time
    return float(inflation), float(max((by_batches / by_draws).max() / noise, inflation))

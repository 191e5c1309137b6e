"""`infer`, and the lazy answers that it returns."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Budget
from rbm_pgm._support.errors import InputError, RBMError
from rbm_pgm._support.files import PathLike
from rbm_pgm._support.text import Printable, Table
from rbm_pgm.engines.base import LOG_Z, MOMENTS
from rbm_pgm.inference import information
from rbm_pgm.inference.question import Question, ask
from rbm_pgm.model.inputs import Evidence, unit_indices
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.records import Marginals, States

if TYPE_CHECKING:
    import pandas as pd

    from rbm_pgm.adapters.pgmpy.classes import DiscreteFactor

_LOG_FLOAT_RANGE = math.log(np.finfo(float).tiny), math.log(np.finfo(float).max)


def infer(
    rbm: RBM,
    evidence: Evidence = None,
    engine: str = "auto",
    *,
    budget: Budget | None = None,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> Posterior:
    """Exact answers about a model, each computed when first asked for.

    Parameters
    ----------
    rbm : RBM
        The model.
    evidence : mapping, optional
        The state of any units of either layer, by name: 0, 1 or one of the unit's `state_names`.
    engine : {"auto", "sweep", "tree", "pgmpy", "enumeration"}
        "auto" takes the cheaper of the two fast engines for each part of the model.
    budget : Budget, optional
        The most that one answer may cost; ten minutes and half the memory by default.
    threads : int, optional
        For the fast engines; one a core by default.
    executor : dask.distributed.Client or concurrent.futures.Executor, optional
        Runs the sweep's blocks. It must still be open when an answer is first asked for.
    checkpoint : path, optional
        A file in which the sweep keeps its progress, and from which it resumes.

    Returns
    -------
    Posterior

    Raises
    ------
    InputError
        If the evidence names an unknown unit or state.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM(np.full((2, 2), np.log(2)), [0, 0], [0, 0])
    >>> round(rp.infer(rbm).z, 9)
    47.0
    """
    running = {"threads": threads, "executor": executor, "checkpoint": checkpoint}
    return Posterior(ask(rbm, evidence, engine, budget=budget, **running))


def prior_of(model: RBM | Posterior, engine: str, budget: Budget | None) -> Question:
    """For a function of data: the question without evidence that its arguments pose."""
    if not isinstance(model, Posterior):
        return ask(model, engine=engine, budget=budget)
    if model.evidence:
        raise InputError("the rows are the evidence, so the Posterior may have none; pass its .rbm")
    if engine != "auto" or budget is not None:
        raise InputError("a Posterior has its own engine and budget; give those to rp.infer")
    return model.question


class Posterior(Printable):
    """An RBM's distribution given evidence. Made by `infer`.

    Any answer raises `TooLargeError` if it is beyond the budget.

    Attributes
    ----------
    rbm : RBM
    budget : Budget

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> p = rp.infer(rp.RBM([[np.log(3)]], [0], [0]), {"h0": 1})
    >>> round(p.z, 9), p.marginals.visible.round(9).tolist()
    (4.0, [0.75])
    """

    def __init__(self, question: Question) -> None:
        self.question, self.rbm, self.budget = question, question.rbm, question.budget
        self._marginals: Marginals | None = None

    @property
    def evidence(self) -> dict[str, int]:
        """The observed units and their states, as 0 and 1."""
        return self.question.evidence

    @property
    def engine(self) -> str:
        """The engine that finds log Z; "sweep+tree" if components differ."""
        return self.question.engine_used

    @property
    def log_z(self) -> float:
        """The log of the sum of exp(−E) over the states that agree with the evidence."""
        return self.question.log_z

    @property
    def z(self) -> float:
        """exp(log_z). Raises `RBMError` if float64 cannot hold it."""
        if not _LOG_FLOAT_RANGE[0] <= self.log_z <= _LOG_FLOAT_RANGE[1]:
            raise RBMError(f"Z is exp({self.log_z:.12g}), which float64 cannot hold; use log_z")
        return math.exp(self.log_z)

    @property
    def log_evidence(self) -> float:
        """The log probability of the evidence. It needs the model's log Z without evidence."""
        prior = self.question.prior
        if prior is self.question:
            return 0.0
        return min(-prior.log_z_without_constant + self.question.log_z_without_constant, 0.0)

    @property
    def marginals(self) -> Marginals:
        """P(unit = 1) for every unit, observed ones too, and E[v_i h_j] on the edges."""
        if self._marginals is None:
            _, units, edges = self.question.moments
            self._marginals = Marginals(self.rbm, units, edges)
        return self._marginals

    @property
    def entropy(self) -> float:
        """The joint entropy of the unobserved units of both layers, in nats."""
        return self.question.entropy

    @property
    def visible_entropy(self) -> float:
        """The entropy of the unobserved visible units, in nats. One layer must be small."""
        return self.question.cached("H(v)", lambda: information.visible_entropy(self.question))

    @property
    def mutual_information(self) -> float:
        """I(v; h) between the layers' unobserved units, in nats. One layer must be small."""
        return self.question.cached(
            "I(v; h)", lambda: information.mutual_information(self.question)
        )

    def covariance(self, units: Iterable[str] | None = None) -> pd.DataFrame:
        """The exact covariance of any units, within a layer too.

        Parameters
        ----------
        units : list of str, optional
            All units by default, visible first.

        Returns
        -------
        DataFrame
            E[x y] − E[x] E[y] for units that are 0 or 1, labelled both ways in the order asked.
            For the same units as ±1 spins, multiply it by 4.

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> fork = rp.RBM([[np.log(3)], [np.log(3)]], [0, 0], [0])
        >>> rp.infer(fork).covariance(["v0", "v1"])
              v0    v1
        v0  0.21  0.01
        v1  0.01  0.21
        """
        import pandas as pd

        asked = range(len(self.rbm.names)) if units is None else self._indices(units)
        names = [self.rbm.names[unit] for unit in asked]
        return pd.DataFrame(self.question.covariance(asked), names, names)

    def table(self, units: Iterable[str]) -> Array:
        """The joint probabilities of some units, as an array.

        Parameters
        ----------
        units : list of str
            Any units of either layer, observed or not.

        Returns
        -------
        ndarray
            One axis of length 2 for each unit, in the order asked.

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> fork = rp.RBM([[np.log(3)], [np.log(3)]], [0, 0], [0])
        >>> rp.infer(fork).table(["v0", "v1"]).round(9).tolist()
        [[0.1, 0.2], [0.2, 0.5]]
        """
        return self.question.table(self._indices(units))

    def query(self, units: Iterable[str]) -> DiscreteFactor:
        """The joint probabilities of some units, as a pgmpy factor.

        Parameters
        ----------
        units : list of str
            Any units of either layer, observed or not.

        Returns
        -------
        pgmpy.factors.discrete.DiscreteFactor
            Normalised, with its axes in the order asked and the model's `state_names`.

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> rbm = rp.RBM([[np.log(3)]], [0], [0], state_names={"v0": ("no", "yes")})
        >>> round(float(rp.infer(rbm, {"h0": 1}).query(["v0"]).get_value(v0="yes")), 9)
        0.75
        """
        names = [self.rbm.names[unit] for unit in self._indices(units)]
        table = self.table(names)

        from rbm_pgm.adapters.pgmpy.classes import stock_factor

        states = {name: list(self.rbm.state_names.get(name, (0, 1))) for name in names}
        return stock_factor(names, table, states)

    def map(self) -> States:
        """The likeliest joint state.

        Returns
        -------
        States
            A state of the lowest energy among those that agree with the evidence.

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> best = rp.infer(rp.RBM([[-np.log(4)]], [np.log(3)], [np.log(4)])).map()
        >>> best.visible.tolist(), best.hidden.tolist()
        ([0], [1])
        """
        return States(self.rbm, self.question.map())

    def marginal_map(self, units: Iterable[str]) -> dict[str, int]:
        """The likeliest state of some units, with the other units summed out.

        Parameters
        ----------
        units : list of str
            Any units of either layer, observed or not.

        Returns
        -------
        dict
            Each unit's state, as 0 or 1. It need not be part of the state that `map` gives.

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> rp.infer(rp.RBM([[-np.log(4)]], [np.log(3)], [np.log(4)])).marginal_map(["v0"])
        {'v0': 1}
        """
        asked = self._indices(units)
        states = self.question.marginal_map(asked).tolist()
        return {self.rbm.names[unit]: state for unit, state in zip(asked, states, strict=True)}

    def sample(self, count: int, rng: checks.Seed = None) -> States:
        """Independent exact draws.

        Parameters
        ----------
        count : int
            How many.
        rng : int or numpy Generator, optional
            The source of randomness.

        Returns
        -------
        States
            One draw a row.

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> rp.infer(rp.example_model(), {"v0": 1}).sample(4, rng=0).visible[:, 0].tolist()
        [1, 1, 1, 1]
        """
        count, generator = checks.whole_number(count, "count", 0), checks.generator(rng)
        return States(self.rbm, self.question.sample(count, generator))

    def _indices(self, units: Iterable[str]) -> list[int]:
        asked = unit_indices(self.rbm.names, units)
        if not asked:
            raise InputError("name at least one unit")
        return asked

    def _sections(self) -> list[str | Table]:
        """What has been computed so far. Showing a posterior starts no work."""
        (m, n), known = self.rbm.shape, self.question.known
        title = f"Posterior of a {m}×{n} RBM, {len(self.evidence)} observed"
        title += f", engine {self.question.engine}"
        title += f", log Z = {self.log_z:.12g}" if LOG_Z in known else ""
        return [title, *(self.marginals._sections() if MOMENTS in known else ())]

"""Exact inference, likelihood and contrastive divergence for binary RBMs, as a pgmpy plugin.

Names are imported on first use, so `import rbm_pgm` itself loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_MODULES = {
    "core.budget": "Budget",
    "core.errors": "ConvergenceError InputError MissingExtraError RBMError TooLargeError",
    "core.model": "RBM",
    "core.records": "Estimate Gradient Marginals States",
    "estimator": "RBMEstimator",
    "inference.comparison": "Crosscheck crosscheck",
    "inference.drop_in": "RBMInference",
    "inference.planning": "Plan plan",
    "inference.posterior": "Posterior infer",
    "interop.arrays": "from_arrays",
    "interop.scikit": "from_sklearn to_sklearn",
    "interop.spins": "from_dimod from_ising to_dimod to_ising",
    "io.examples": "bars_and_stripes example_model",
    "io.models": "load save",
    "io.tables": "load_data",
    "io.uai": "read_uai write_uai",
    "learning.bias": "cd_bias",
    "learning.chain": "chain_law transition_matrix",
    "learning.expected": "expected_cd",
    "learning.history": "Training",
    "learning.importance": "ais",
    "learning.likelihood": "likelihood_gradient log_likelihood",
    "learning.missing": "impute",
    "learning.sampled": "sampled_cd",
    "learning.spectrum": "spectral_gap",
    "learning.training": "train",
    "plots.curves": "plot_cd_bias plot_history",
    "plots.diagram": "plot_graph",
    "plots.parameters": "plot_marginals plot_weights",
    "views.graph": "from_graph to_graph",
    "views.network": "from_markov_network to_markov_network",
    "views.pairwise": "with_visible",
    "views.reductions": "clamp",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__version__ = "0.1.0"
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from rbm_pgm.core.budget import Budget as Budget
    from rbm_pgm.core.errors import (
        ConvergenceError as ConvergenceError,
        InputError as InputError,
        MissingExtraError as MissingExtraError,
        RBMError as RBMError,
        TooLargeError as TooLargeError,
    )
    from rbm_pgm.core.model import RBM as RBM
    from rbm_pgm.core.records import (
        Estimate as Estimate,
        Gradient as Gradient,
        Marginals as Marginals,
        States as States,
    )
    from rbm_pgm.estimator import RBMEstimator as RBMEstimator
    from rbm_pgm.inference.comparison import Crosscheck as Crosscheck, crosscheck as crosscheck
    from rbm_pgm.inference.drop_in import RBMInference as RBMInference
    from rbm_pgm.inference.planning import Plan as Plan, plan as plan
    from rbm_pgm.inference.posterior import Posterior as Posterior, infer as infer
    from rbm_pgm.interop.arrays import from_arrays as from_arrays
    from rbm_pgm.interop.scikit import from_sklearn as from_sklearn, to_sklearn as to_sklearn
    from rbm_pgm.interop.spins import (
        from_dimod as from_dimod,
        from_ising as from_ising,
        to_dimod as to_dimod,
        to_ising as to_ising,
    )
    from rbm_pgm.io.examples import (
        bars_and_stripes as bars_and_stripes,
        example_model as example_model,
    )
    from rbm_pgm.io.models import load as load, save as save
    from rbm_pgm.io.tables import load_data as load_data
    from rbm_pgm.io.uai import read_uai as read_uai, write_uai as write_uai
    from rbm_pgm.learning.bias import cd_bias as cd_bias
    from rbm_pgm.learning.chain import (
        chain_law as chain_law,
        transition_matrix as transition_matrix,
    )
    from rbm_pgm.learning.expected import expected_cd as expected_cd
    from rbm_pgm.learning.history import Training as Training
    from rbm_pgm.learning.importance import ais as ais
    from rbm_pgm.learning.likelihood import (
        likelihood_gradient as likelihood_gradient,
        log_likelihood as log_likelihood,
    )
    from rbm_pgm.learning.missing import impute as impute
    from rbm_pgm.learning.sampled import sampled_cd as sampled_cd
    from rbm_pgm.learning.spectrum import spectral_gap as spectral_gap
    from rbm_pgm.learning.training import train as train
    from rbm_pgm.plots.curves import plot_cd_bias as plot_cd_bias, plot_history as plot_history
    from rbm_pgm.plots.diagram import plot_graph as plot_graph
    from rbm_pgm.plots.parameters import (
        plot_marginals as plot_marginals,
        plot_weights as plot_weights,
    )
    from rbm_pgm.views.graph import from_graph as from_graph, to_graph as to_graph
    from rbm_pgm.views.network import (
        from_markov_network as from_markov_network,
        to_markov_network as to_markov_network,
    )
    from rbm_pgm.views.pairwise import with_visible as with_visible
    from rbm_pgm.views.reductions import clamp as clamp
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

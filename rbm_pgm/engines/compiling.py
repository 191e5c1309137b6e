"""Whether work is done in numpy or in a compiled kernel. Only its last digits depend on that."""

from rbm_pgm._support.budget import CALLS_PER_PROCESS
from rbm_pgm.engines import rates

# One call's share of the time that loading numba takes.
LOADING_EFFORT = rates.NUMBA_START / CALLS_PER_PROCESS

_spare_effort = 0.0


def put_off_loading() -> None:
    """Stay in numpy until the extra time spent there equals the time that loading numba takes.

    This is for the command, which makes one call. Without it the choice never depends on earlier
    calls, so that each call repeats to the last bit.
    """
    global _spare_effort
    _spare_effort = rates.NUMBA_START


def is_worthwhile(plain: float, compiled: float) -> bool:
    """Whether to use the kernel, given the effort of each way. Ask only as the work starts."""
    global _spare_effort
    if plain <= compiled + LOADING_EFFORT:
        return False
    _spare_effort -= plain - compiled
    return _spare_effort < 0

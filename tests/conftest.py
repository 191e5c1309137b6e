import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rbm_pgm.cli.main import main

os.environ["MPLBACKEND"] = "agg"
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("RBM_PGM_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

OUTSIDE_DATA = Path(os.environ.get("RBM_PGM_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture
def outside():
    """Published models and data sets, which are not part of the project."""
    if not OUTSIDE_DATA.is_dir():
        pytest.skip("the published models are absent; see docs/development.md")
    return OUTSIDE_DATA


@pytest.fixture
def command(capsys):
    """Run rbm-pgm, and return its exit status, standard output and standard error."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return run

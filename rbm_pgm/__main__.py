"""`python -m rbm_pgm` is the `rbm-pgm` command."""

from rbm_pgm.cli.main import run

run()

"""`python -m rbm_pgm` is the `rbm-pgm` command."""

import sys

from rbm_pgm.cli.main import main

sys.exit(main())

"""The `rbm-pgm` command."""

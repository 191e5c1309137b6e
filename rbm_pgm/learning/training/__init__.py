"""Fitting a model to data.

`train` reads the rows into `Examples`, picks a learning rule from the table in `methods`, and runs
it while `history` records the likelihood. The method "exact" is `lbfgs`. All the others are
`stochastic_ascent`, which repeats three steps: take the next of the `minibatches`, run a negative
phase, and apply one of the `updates`. For "auto", `weight_decay` first cross-validates.
"""

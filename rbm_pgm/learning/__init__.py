"""Likelihood, its gradient, contrastive divergence, AIS and training."""

"""Questions about one model under evidence, and the choice of engine for each."""

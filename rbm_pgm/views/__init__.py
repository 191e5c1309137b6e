"""Other forms of one model: graphs, pgmpy networks, clamped and split models, Gibbs chains."""

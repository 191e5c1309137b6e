"""The model, its records and errors, and the plumbing that every layer needs."""

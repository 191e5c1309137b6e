"""Files: models, evidence and tables of data."""

"""Bucket elimination for sparse masks."""

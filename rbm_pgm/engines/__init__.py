"""The exact engines, behind the interface in `base`."""

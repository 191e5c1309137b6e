"""Pictures, in matplotlib. Each function takes axes, or makes them, and returns them."""

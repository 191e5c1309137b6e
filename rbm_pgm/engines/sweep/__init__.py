"""One layer summed in closed form, the other swept state by state."""

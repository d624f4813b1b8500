"""A run folder, and the results in it."""

"""A gate: resolving settings to a list of steps, running it, releasing, and policies."""

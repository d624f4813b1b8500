"""Make a language model answer only when it has grounds to."""

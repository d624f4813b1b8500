"""The values that every other package passes around. Nothing here calls a model or reads a file."""

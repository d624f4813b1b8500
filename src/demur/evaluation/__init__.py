"""Benchmarks, runs, grading, metrics and statistics."""

# Of every sample and resample, so that the same input gives the same figures.
SEED = 1002

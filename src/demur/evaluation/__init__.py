"""Benchmarks, runs, grading, metrics and statistics."""

"""Intervals, paired tests, ranking measures, and fitting a blend."""

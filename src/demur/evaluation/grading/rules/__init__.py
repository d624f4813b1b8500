"""Grading an open answer against its gold answers, without a model."""

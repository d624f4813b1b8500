"""Answering from passages: search, rank, write, and rate the answer's relevance."""

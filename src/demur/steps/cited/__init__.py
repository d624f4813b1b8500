"""Answering from passages: search, rank, write, and judge whether the answer answers."""

"""The server behind `demur serve`: its process, keys, gates, storage and metrics."""

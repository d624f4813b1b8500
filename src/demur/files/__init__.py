"""Question files in, answer files out."""

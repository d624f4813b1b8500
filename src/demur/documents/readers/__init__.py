"""Turning a file of each format into pages of Markdown."""

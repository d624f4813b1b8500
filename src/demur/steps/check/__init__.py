"""Checking a given answer against its passages, sentence by sentence."""

"""Stages, prompts, reply parsers, signals and gates."""

"""The steps of Chain-of-Self-Questioning and of its baselines."""

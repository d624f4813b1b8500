"""Verifying with a model that scores pairs of evidence and claim: a local one, or a `Scorer`."""

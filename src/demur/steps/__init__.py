"""The steps that gates are made of. Each adds to one question's `Assessment`."""

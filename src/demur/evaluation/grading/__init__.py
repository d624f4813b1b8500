"""Deciding whether an answer is right: by rules, by a judge model, or by a person's labels."""

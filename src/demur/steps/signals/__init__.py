"""Ways to score a question's claims and answer, and the blend of several."""

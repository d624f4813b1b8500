"""The OpenAI-compatible service and the review page."""

"""The HTTP routes: the OpenAI-compatible ones, the native ones, and those for reviewers."""

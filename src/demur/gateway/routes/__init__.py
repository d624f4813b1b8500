"""The routes where demur writes or checks an answer: OpenAI-compatible ones, and its own."""

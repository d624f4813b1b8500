"""OpenAI's two ways to ask a model, Chat Completions and Responses: reading and writing them."""

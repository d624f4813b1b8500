"""A folder of documents: reading it, indexing it, and searching it."""

"""One small async interface, an adapter per provider, and what wraps them."""

"""`demur serve --guard`: pass an app's request to its model, and check the reply."""

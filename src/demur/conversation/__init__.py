"""Reading a chat request: its sources, its question, and the app's own words."""

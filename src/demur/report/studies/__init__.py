"""The report's inputs: runs and tables of counts, grouped by their questions."""

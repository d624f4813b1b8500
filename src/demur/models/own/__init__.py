"""Models that the user gives as Python objects."""

"""A study file to its results."""

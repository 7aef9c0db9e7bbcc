"""A formula's text to columns of numbers. Nothing is evaluated as code."""

"""The options of an analysis: declared once, checked once and frozen."""

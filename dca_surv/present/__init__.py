"""Results to text, figures and pages."""

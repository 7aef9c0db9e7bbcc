"""The one gate: columns and options to checked people."""

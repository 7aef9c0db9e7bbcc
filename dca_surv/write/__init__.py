"""Output files, written whole and never over what the user would miss."""

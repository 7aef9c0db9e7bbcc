"""What an analysis returns: frozen values that carry their settings."""

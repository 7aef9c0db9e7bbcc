"""From a score, a formula or a fitted model to absolute risk."""

"""Files and frames to typed columns. The only place that reads users' tables."""

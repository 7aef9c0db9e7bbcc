"""Files and frames to checked arrays. The only place that reads users' tables."""

"""`decision_curve`, its results and their comparisons."""

"""From a score or a fitted model to absolute risk, and its calibration."""

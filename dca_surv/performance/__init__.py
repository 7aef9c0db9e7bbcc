"""Calibration and discrimination."""

"""Frames to text and figures."""

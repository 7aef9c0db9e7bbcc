"""Models that users bring from other libraries."""

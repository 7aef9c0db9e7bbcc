"""One small language for conditions and derived columns. It is data, and never run as code."""

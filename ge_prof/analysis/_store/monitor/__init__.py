"""Reads the monitor's files, in each released format, and its live state."""

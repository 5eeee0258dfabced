"""One file for each public table."""

"""Gives records their meaning: host spans and names, launches, and device tasks."""

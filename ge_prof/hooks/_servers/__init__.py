"""Hooks for the servers that take requests."""

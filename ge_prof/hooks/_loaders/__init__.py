"""Hooks for the libraries that load and run models."""

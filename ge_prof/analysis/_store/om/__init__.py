"""OM files, which hold compiled models."""

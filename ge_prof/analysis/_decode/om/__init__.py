"""What is in a compiled model."""

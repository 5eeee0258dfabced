"""Orders for a timed capture, and the workers that answer them."""

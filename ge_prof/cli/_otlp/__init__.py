"""`ge-prof export --format otlp`."""

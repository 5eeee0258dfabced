"""What would happen to a config or a program on this machine."""

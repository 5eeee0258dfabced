"""One decoder for each family of chips' task logs."""

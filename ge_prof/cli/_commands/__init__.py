"""One module for each command. It has `run(options)`, which returns the exit status."""

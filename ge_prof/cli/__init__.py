"""The `ge-prof` command. Only `main` is public."""

from ge_prof.cli._main import main

__all__ = ["main"]

"""Start-up hooks for servers."""

from ge_prof.hooks._adapters import gunicorn, lifespan

__all__ = ["gunicorn", "lifespan"]

"""Start-up hooks for servers."""

from ge_prof.hooks._servers import gunicorn, lifespan

__all__ = ["gunicorn", "lifespan"]

"""Start-up hooks for servers. `ge_prof.hooks.prometheus` needs the `prometheus` extra."""

from ge_prof.hooks._servers import gunicorn, lifespan

__all__ = ["gunicorn", "lifespan"]

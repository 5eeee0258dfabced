"""One-line hooks for servers and models."""

from ge_prof.hooks._adapters import gunicorn, lifespan, torch_model

__all__ = ["gunicorn", "lifespan", "torch_model"]

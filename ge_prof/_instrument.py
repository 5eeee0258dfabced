"""The way in to `ge_prof.hooks`, which is imported only when it is wanted."""


def instrument() -> None:
    """Reports the loads, executions and unloads of pyACL, ais_bench and ONNX Runtime.

    They may be imported before this or after it. It does not call `init`. A second call does
    nothing.
    """
    from ge_prof.hooks import _registry

    _registry.install()


def uninstrument() -> None:
    """Undoes `instrument`."""
    from ge_prof.hooks import _registry

    _registry.uninstall()

"""The way in to `ge_prof.hooks`, which is imported only when it is wanted."""


def instrument() -> None:
    """Reports the loads, executions and unloads of pyACL, ais_bench and ONNX Runtime; and
    with the monitor on, the requests of ASGI, WSGI and gRPC servers.

    They may be imported before this or after it. It does not call `init`. A second call does
    nothing.
    """
    from ge_prof.hooks import _registry

    _registry.install(_registry.HOOKS | _registry.POOLS)


def uninstrument() -> None:
    """Undoes `instrument`."""
    from ge_prof.hooks import _registry

    _registry.uninstall()


def follow_thread_pools() -> None:
    """Has the work that a request gives to a pool belong to it."""
    from ge_prof.hooks import _registry

    _registry.install(_registry.POOLS)

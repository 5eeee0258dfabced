"""An embedded profiler for programs that serve models on Huawei Ascend."""

from ge_prof._in_process._fast import Domain, domain, execute, mark, range, range_end, range_start
from ge_prof._in_process.errors import CollectorError, ConfigError, Error
from ge_prof._in_process.late_imports import importing as _importing
from ge_prof._in_process.loads import (
    ModelLoad,
    model_load,
    models,
    report_model_load,
    report_model_unload,
)
from ge_prof._in_process.native import VERSION as __version__
from ge_prof._in_process.paths import collector_path, get_include, library_path, preload_path
from ge_prof._in_process.requests import request
from ge_prof._in_process.session import deinit, enabled, init, profiling, set_device, start, stop
from ge_prof._in_process.snapshots import Model, Status
from ge_prof._in_process.status import status

__all__ = [
    "CollectorError",
    "ConfigError",
    "Domain",
    "Error",
    "Model",
    "ModelLoad",
    "Status",
    "__version__",
    "collector_path",
    "deinit",
    "domain",
    "enabled",
    "execute",
    "get_include",
    "init",
    "instrument",
    "library_path",
    "mark",
    "model_load",
    "models",
    "preload_path",
    "profiling",
    "range",
    "range_end",
    "range_start",
    "report_model_load",
    "report_model_unload",
    "request",
    "set_device",
    "start",
    "status",
    "stop",
    "uninstrument",
]


def instrument() -> None:
    """Reports the loads, executions and unloads of pyACL, ais_bench, ONNX Runtime, MindSpore
    Lite, transformers and vLLM; and with the monitor on, the requests of ASGI, WSGI and gRPC
    servers.

    They may be imported before this or after it. It does not call `init`. A second call does
    nothing.
    """
    with _importing:
        from ge_prof._in_process import import_hooks
        from ge_prof.hooks._registry import HOOKS

    import_hooks.install(HOOKS | import_hooks.POOLS)


def uninstrument() -> None:
    """Undoes `instrument`."""
    with _importing:
        from ge_prof._in_process import import_hooks

    import_hooks.uninstall()

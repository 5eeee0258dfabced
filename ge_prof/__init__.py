"""An embedded profiler for programs that serve models on Huawei Ascend."""

from ge_prof._errors import CollectorError, ConfigError, Error
from ge_prof._fast import Domain, domain, execute, mark, range, range_end, range_start
from ge_prof._instrument import instrument, uninstrument
from ge_prof._loads import ModelLoad, model_load, models, report_model_load, report_model_unload
from ge_prof._native import VERSION as __version__
from ge_prof._paths import collector_path, get_include, library_path, preload_path
from ge_prof._requests import request
from ge_prof._session import deinit, enabled, init, profiling, set_device, start, stop
from ge_prof._snapshots import Model, Status
from ge_prof._status import status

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

"""Hooks for pyACL's models. Its arguments are positional, and a failure is a non-zero code."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ge_prof._in_process._fast import call_timed_for_code, keep_forever
from ge_prof._in_process.loads import MemoryLoad, ModelLoad, report_model_unload, whole_number
from ge_prof._in_process.native import flush_log, lib
from ge_prof._in_process.patching import Function, Patches, argument, quietly
from ge_prof.hooks._loaders import pyacl_devices as devices
from ge_prof.hooks._loaders import pyacl_profiler as profiler
from ge_prof.hooks._loaders import pyacl_shapes as shapes
from ge_prof.hooks._loaders.pyacl_calls import Call, Calls
from ge_prof.hooks._loaders.pyacl_devices import Arguments, after
from ge_prof.hooks._loaders.pyacl_errors import Errors
from ge_prof.hooks._loaders.reporting import path_or_none, reported
from ge_prof.hooks._loaders.sessions import count_each_call_once

PATH_OPTION = 2  # ACL_MDL_PATH_PTR
MAX_CONFIGS = 1024
EXECUTIONS = {
    "execute": False,
    "execute_v2": False,
    "execute_async": True,
    "execute_async_v2": True,
}

_paths: dict[int, str] = {}  # by config handle


def _from_memory(args: Arguments) -> ModelLoad:
    address, size = (whole_number(argument(args, {}, i), 0, 2**64) or 0 for i in (0, 1))
    return MemoryLoad(address, size, None)


def _from_file(args: Arguments) -> ModelLoad:
    return ModelLoad(path_or_none(argument(args, {}, 0)), None, None)


def _from_config(args: Arguments) -> ModelLoad:
    handle = whole_number(argument(args, {}, 0), 0, 2**64)
    return ModelLoad(_paths.get(handle or 0), None, None)


def _load(
    describe: Callable[[Arguments], ModelLoad], errors: Errors, original: Function
) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with reported(describe(args)) as load:
            before = devices.module.told()
            result = original(*args, **kwargs)
            if isinstance(result, tuple) and len(result) == 2:
                load.model_id, load.code = result
                with quietly:
                    if load.code == 0:
                        devices.module.after_load((load._load, True), load.model_id, 0)
                    elif devices.module.told() == before:
                        errors.explain_load(load._load)
        return result

    return wrapper


def _execute(hook: Arguments, launches: bool, original: Function) -> Function:
    call = call_timed_for_code

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return call(args[0] if args else None, original, args, kwargs, hook, launches)

    return wrapper


def _member(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        with quietly:
            if result[1] == 0:
                lib.ge_prof_model_report_member(result[0], *args)
                flush_log()
        return result

    return wrapper


def _option_set(args: Arguments) -> None:
    handle, option, value = args[:3]
    if isinstance(value, str) and (option == PATH_OPTION or handle not in _paths):
        if len(_paths) >= MAX_CONFIGS:
            del _paths[next(iter(_paths))]
        _paths[handle] = value


LOADS = {
    "load_from_file": _from_file,
    "load_from_file_with_mem": _from_file,
    "load_from_file_with_q": _from_file,
    "bundle_load_from_file": _from_file,
    "load_from_mem": _from_memory,
    "load_from_mem_with_mem": _from_memory,
    "load_from_mem_with_q": _from_memory,
    "bundle_load_from_mem": _from_memory,
    "load_with_config": _from_config,
}


def patch(acl: Any, patches: Patches) -> None:
    models = getattr(acl, "mdl", None)
    if models is None:  # some other package called acl
        return
    # pyACL makes its submodules with one reference too few, so ours would dangle at exit.
    for name in ("mdl", "rt", "prof", "media", "himpi"):
        keep_forever(getattr(acl, name, None))
    errors = Errors(acl, patches)
    calls = Calls(acl, patches, errors.read)
    for name, describe in LOADS.items():
        calls.wrap(f"mdl.{name}", partial(_load, describe, errors), Call("LOAD"))
    calls.wrap("mdl.bundle_get_model_id", _member)
    count_each_call_once()
    for name, launches in EXECUTIONS.items():
        patches.wrap(
            models, name, partial(_execute, calls.hook_of(f"mdl.{name}", Call()), launches)
        )
    for name in ("unload", "bundle_unload"):
        calls.wrap(f"mdl.{name}", after(lambda args: report_model_unload(args[0])))
    calls.wrap("mdl.set_config_opt", after(_option_set))
    calls.wrap("mdl.destroy_config_handle", after(lambda args: _paths.pop(args[0], None)))
    calls.wrap_listed()
    shapes.patch(acl, patches, calls)
    devices.patch(calls)
    profiler.patch(getattr(acl, "prof", None), patches)

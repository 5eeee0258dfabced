"""Hooks for ais_bench, and for aclruntime beneath it, which initialises ACL and opens its device
from C++. A call is reported at the outermost of the two that the program uses.

A pipeline or an iteration is one call, so its executions get equal shares of its time.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ge_prof._in_process import process
from ge_prof._in_process._fast import call_timed_enclosing
from ge_prof._in_process.loads import ModelLoad, model_load, whole_number
from ge_prof._in_process.native import lib
from ge_prof._in_process.patching import Function, Patches, argument, quietly
from ge_prof._in_process.session import set_device
from ge_prof.hooks._loaders.reporting import between_stops, note_acl_init, path_or_none, reported
from ge_prof.hooks._loaders.sessions import Sessions, count_each_call_once

MOST_AT_ONCE = 10**7

Reader = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_sessions = Sessions()
_devices: set[int] = set()
_thread = threading.local()  # `load` is the one that an outer constructor is reporting


def _of_ais_bench(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    names = ("device_id", "model_path", "acl_json_path")
    return tuple(argument(args, kwargs, *place) for place in enumerate(names))


def _of_aclruntime(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    names = ("modelPath", "deviceId", "options")
    path, device, options = (argument(args, kwargs, *place) for place in enumerate(names))
    return device or 0, path, getattr(options, "acl_json_path", None)


@contextlib.contextmanager
def _loading(device: Any, path: object, has_config: object) -> Iterator[ModelLoad]:
    if outer := getattr(_thread, "load", None):
        yield outer
        return
    # As with acl.init, a config of its own gets the first chance to open a capture.
    order = process.start_afterwards() if has_config else contextlib.nullcontext()
    with order, reported(model_load(path_or_none(path), device=device)) as load:
        _thread.load = load
        try:
            yield load
        finally:
            _thread.load = None
    with quietly:
        note_acl_init(bool(has_config))
        set_device(device)
        _devices.add(device)


def _load(read: Reader, original: Function) -> Function:
    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> None:
        call = original if getattr(_thread, "load", None) else between_stops(original)
        with _loading(*read(args, kwargs)) as load:
            call(self, *args, **kwargs)
        _sessions.add(self, load)

    return wrapper


def _make(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with _loading(*_of_aclruntime(args, kwargs)) as load:
            session = between_stops(original)(*args, **kwargs)
        _sessions.add(session, load)
        return session

    return wrapper


def _length(value: object) -> int | None:
    return len(value) if isinstance(value, (list, tuple)) else None


def _items_in_pipeline(args: tuple[Any, ...], kwargs: dict[str, Any]) -> int | None:
    """Its first argument lists them; or in one of aclruntime's forms, its second."""
    first = argument(args, kwargs, 1, "feeds_list" if "feeds_list" in kwargs else "infilelist")
    second = _length(argument(args, kwargs, 2))
    return _length(first) if second is None else second


def _iterations(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return argument(args, kwargs, 3, "iteration_times")


def _execute(count_of: Reader | None, original: Function) -> Function:
    id_of, call = _sessions.id_of, call_timed_enclosing

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        count = whole_number(count_of(args, kwargs), 0, MOST_AT_ONCE) if count_of else None
        model_id = id_of(args[0]) if args else None
        inputs = args[1] if len(args) > 1 else kwargs.get("feeds")
        return call(model_id, original, args, kwargs, inputs, 1 if count is None else count)

    return wrapper


def _unload(original: Function) -> Function:
    remove = _sessions.remove

    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        remove(id(self))
        return result

    return wrapper


def _finalize(original: Function) -> Function:
    """It ends ACL for the whole process."""
    guard = quietly

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        with guard:
            _sessions.remove_all()
            while _devices:
                lib.ge_prof_device_close(_devices.pop())
        return result

    return wrapper


EXECUTIONS: dict[str, Reader | None] = {
    "infer": None,
    "run": None,
    "first_inner_run": None,
    "inner_run": None,
    "infer_pipeline": _items_in_pipeline,
    "run_pipeline": _items_in_pipeline,
    "infer_iteration": _iterations,
}
CLASSES = {
    "ais_bench.infer.interface": ("InferSession", _of_ais_bench),
    "aclruntime": ("InferenceSession", _of_aclruntime),
}


def patch(module: Any, patches: Patches) -> None:
    """Its methods, because programs import the class by name."""
    name, read = CLASSES[module.__name__]
    session = getattr(module, name, None)
    if session is None:
        return
    count_each_call_once()
    patches.wrap(session, "__init__", partial(_load, read))
    for method, count_of in EXECUTIONS.items():
        patches.wrap(session, method, partial(_execute, count_of))
    patches.wrap(session, "free_resource", _unload)
    patches.wrap(session, "finalize", _finalize)
    patches.wrap(module, "model", _make)

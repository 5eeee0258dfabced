"""Hooks for ONNX Runtime."""

from __future__ import annotations

from typing import Any

from ge_prof._in_process._fast import begin_execution, call_timed
from ge_prof._in_process.loads import MemoryLoad, model_load
from ge_prof._in_process.native import lib, to_c
from ge_prof._in_process.patching import Function, Patches, argument, quietly
from ge_prof.hooks._loaders.reporting import between_stops, path_or_none, reported
from ge_prof.hooks._loaders.sessions import Sessions, count_each_call_once

RUNS = ("run", "run_with_iobinding", "run_with_ort_values", "run_with_ortvaluevector")

_sessions = Sessions()


def _names(providers: Any) -> Any:
    """Each is a name, or a name and its options."""
    return to_c(", ".join(one if isinstance(one, str) else one[0] for one in providers))


def _load(original: Function) -> Function:
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> None:
        source = argument(args, kwargs, 0, "path_or_bytes")
        with reported(
            MemoryLoad(source, len(source), None)
            if isinstance(source, bytes)
            else model_load(path_or_none(source))
        ) as load:
            original(self, *args, **kwargs)
            with quietly:
                asked = argument(args, kwargs, 2, "providers") or ()
                lib.ge_prof_private_acl.note_providers(
                    load._load, _names(self.get_providers()), _names(asked)
                )
        _sessions.add(self, load)
        # Its CANN provider calls aclInit itself.
        lib.ge_prof_private_note_acl_init(lib.GE_PROF_ACL_PERHAPS)

    return wrapper


def _run(original: Function) -> Function:
    id_of, call = _sessions.id_of, call_timed

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        inputs = args[2] if len(args) > 2 else kwargs.get("input_feed")
        return call(id_of(args[0]) if args else None, original, args, kwargs, inputs)

    return wrapper


def _run_async(original: Function) -> Function:
    """The execution lasts until its callback, which one of the session's threads makes."""

    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> Any:
        inputs, callback = (
            argument(args, kwargs, 1, "input_feed"),
            argument(args, kwargs, 2, "callback"),
        )
        span = begin_execution(_sessions.id_of(self), inputs) if callable(callback) else None
        if span is None:
            return original(self, *args, **kwargs)

        def finish(results: object, user_data: object, error: str) -> Any:
            span.__exit__(None, RuntimeError(error) if error else None, None)
            return callback(results, user_data, error)

        if len(args) > 2:
            args = (*args[:2], finish, *args[3:])
        else:
            kwargs["callback"] = finish
        try:
            return original(self, *args, **kwargs)
        except BaseException as error:
            span.__exit__(None, error, None)
            raise

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    session = getattr(module, "InferenceSession", None)
    if session is None:
        return
    count_each_call_once()
    # Its CANN provider sets the device for each load and each run.
    has_cann = "CANNExecutionProvider" in module.get_available_providers()
    guard = between_stops if has_cann else lambda original: original
    patches.wrap(session, "__init__", lambda original: _load(guard(original)))
    for name in RUNS:
        patches.wrap(session, name, lambda original: _run(guard(original)))
    patches.wrap(session, "run_async", _run_async)

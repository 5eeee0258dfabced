"""Hooks for MindSpore Lite, which reaches ACL in a way that the preloaded library cannot see."""

from __future__ import annotations

from typing import Any

from ge_prof._in_process._fast import call_timed_enclosing
from ge_prof._in_process.loads import model_load
from ge_prof._in_process.native import lib
from ge_prof._in_process.patching import Function, Guard, Patches, argument
from ge_prof._in_process.session import set_device
from ge_prof.hooks._loaders.reporting import path_or_none, reported
from ge_prof.hooks._loaders.sessions import Sessions, count_each_call_once

_sessions, _guard = Sessions(), Guard("MindSpore Lite")


def _note_device(context: Any) -> None:
    if context is not None and "ascend" in (target.lower() for target in context.target):
        lib.ge_prof_private_note_acl_init(lib.GE_PROF_ACL_PERHAPS)
        set_device(max(context.ascend.device_id, 0))


def _build(context_at: int) -> Function:
    def wrapper_of(original: Function) -> Function:
        def wrapper(self: object, /, *args: Any, **kwargs: Any) -> Any:
            with reported(
                model_load(path_or_none(argument(args, kwargs, 0, "model_path")))
            ) as load:
                result = original(self, *args, **kwargs)
                with _guard:
                    _note_device(argument(args, kwargs, context_at, "context"))
            _sessions.add(self, load)
            return result

        return wrapper

    return wrapper_of


def _predict(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        inputs = argument(args, kwargs, 1, "inputs")
        shaped = list(inputs) if isinstance(inputs, (list, tuple)) else None
        model_id = _sessions.id_of(args[0]) if args else None
        return call_timed_enclosing(model_id, original, args, kwargs, shaped, 1)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    count_each_call_once()
    for name, context_at in (("Model", 2), ("ModelParallelRunner", 1)):
        with _guard:
            patches.wrap(getattr(module, name), "build_from_file", _build(context_at))
            patches.wrap(getattr(module, name), "predict", _predict)

"""Hooks for ONNX Runtime."""

from __future__ import annotations

from typing import Any

from ge_prof._loads import model_load
from ge_prof._native import lib
from ge_prof.hooks._patching import (
    Function,
    Patches,
    Sessions,
    argument,
    between_stops,
    path_or_none,
    reported,
)

_sessions = Sessions()


def _load(original: Function) -> Function:
    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> None:
        path = path_or_none(argument(args, kwargs, 0, "path_or_bytes"))
        with reported(model_load(path)) as load:
            original(self, *args, **kwargs)
        _sessions.add(self, load)
        # Its CANN provider calls aclInit itself.
        lib.ge_prof_private_note_acl_init(lib.GE_PROF_ACL_PERHAPS)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    session = getattr(module, "InferenceSession", None)
    if session is None:
        return
    # Its CANN provider sets the device for each load and each run.
    has_cann = "CANNExecutionProvider" in module.get_available_providers()
    guard = between_stops if has_cann else lambda original: original
    patches.wrap(session, "__init__", lambda original: _load(guard(original)))
    for name in ("run", "run_with_iobinding", "run_with_ort_values"):
        patches.wrap(session, name, lambda original: _sessions.timed(guard(original)))

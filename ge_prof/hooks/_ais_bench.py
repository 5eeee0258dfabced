"""Hooks for ais_bench, which initialises ACL and opens its device from C++."""

from __future__ import annotations

import contextlib
from typing import Any

from ge_prof import _process
from ge_prof._loads import model_load
from ge_prof._session import set_device
from ge_prof.hooks._patching import (
    Function,
    Patches,
    Sessions,
    argument,
    between_stops,
    note_acl_init,
    path_or_none,
    quietly,
    reported,
)

_sessions = Sessions()


def _load(original: Function) -> Function:
    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> None:
        device = argument(args, kwargs, 0, "device_id")
        path = path_or_none(argument(args, kwargs, 1, "model_path"))
        # As with acl.init, a config of its own gets the first chance to open a capture.
        has_config = argument(args, kwargs, 2, "acl_json_path")
        order = _process.start_afterwards() if has_config else contextlib.nullcontext()
        with order, reported(model_load(path, device=device)) as load:
            between_stops(original)(self, *args, **kwargs)
        _sessions.add(self, load)
        with quietly:
            note_acl_init(bool(has_config))
            set_device(device)

    return wrapper


def _unload(original: Function) -> Function:
    remove = _sessions.remove

    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        remove(id(self))
        return result

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    """Its methods, because programs import the class by name."""
    session = getattr(module, "InferSession", None)
    if session is None:
        return
    patches.wrap(session, "__init__", _load)
    patches.wrap(session, "infer", _sessions.timed)
    patches.wrap(session, "free_resource", _unload)

"""Hooks for pyACL's start-up and devices, so that ownership and devices are right in any order."""

from __future__ import annotations

import json
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from ge_prof import _process
from ge_prof._loads import whole_number
from ge_prof._native import flush_log, lib
from ge_prof._session import set_device
from ge_prof.hooks._patching import Function, Patches, between_stops, note_acl_init, quietly

Arguments = tuple[Any, ...]

# ACL counts set_device. A device closes once each has had its reset_device, and no context is left.
_opened: Counter[int] = Counter()
_contexts: dict[int, int] = {}
_thread = threading.local()


def current() -> int | None:
    """The device of this thread's context."""
    device = getattr(_thread, "device", None)
    return device if device in _opened else None


def after(note: Callable[[Arguments], object]) -> Callable[[Function], Function]:
    """For a call that returns a code: `note` gets its arguments if it succeeds."""
    guard = quietly  # held here, as a __del__ may call after this module's names are cleared

    def wrapper_of(original: Function) -> Function:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            with guard:
                if result == 0:
                    note(args)
            return result

        return wrapper

    return wrapper_of


def _init(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        # acl.init goes first, so that a capture which its own config asks for is its own.
        result = original(*args, **kwargs)
        with quietly:
            note_acl_init(had_config=result == 0 and any(args))
            _process.start_if_armed()
            flush_log()
        return result

    return wrapper


def _note_open(call: str, device: int, result: Any, duration_ns: int) -> None:
    context, code = result if isinstance(result, tuple) else (None, result)
    # Programs set the device again on each thread, or for each request, and that opens nothing.
    if device not in _opened and device >= 0:
        code = whole_number(code, -(2**63), 2**63)
        fields = {"device": device, "call": call, "duration_ns": duration_ns, "code": code}
        members = "," + json.dumps(fields, separators=(",", ":"))[1:-1]
        lib.ge_prof_private_journal(b"device_open", duration_ns, members.encode())
        flush_log()
    if code != 0:
        return
    if device not in _opened:
        set_device(device)
    _opened[device] += context is None
    _thread.device = device
    if context is not None:
        _contexts[context] = device


def _open(original: Function) -> Function:
    call = between_stops(original)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        _process.start_if_armed()
        began = time.perf_counter_ns()
        result = call(*args, **kwargs)
        duration_ns = time.perf_counter_ns() - began
        with quietly:
            _note_open(original.__name__, int(args[0]), result, duration_ns)
        return result

    return wrapper


def _context_set(args: Arguments) -> None:
    _thread.device = _contexts.get(args[0])


def _close(device: int) -> None:
    _opened.pop(device, None)
    lib.ge_prof_device_close(device)


def _release(device: int, resets: int) -> None:
    _opened[device] = max(_opened[device] - resets, 0)
    if not _opened[device] and device not in _contexts.values():
        _close(device)


def _context_destroyed(args: Arguments) -> None:
    if args[0] in _contexts:
        _release(_contexts.pop(args[0]), 0)


def close_all() -> None:
    _contexts.clear()
    for device in list(_opened):
        _close(device)


def patch(acl: Any, patches: Patches) -> None:
    runtime = getattr(acl, "rt", None)
    patches.wrap(acl, "init", _init)
    patches.wrap(runtime, "set_device", _open)
    patches.wrap(runtime, "create_context", _open)
    patches.wrap(runtime, "set_context", after(_context_set))
    patches.wrap(runtime, "destroy_context", after(_context_destroyed))
    patches.wrap(runtime, "reset_device", after(lambda args: _release(args[0], 1)))
    patches.wrap(
        runtime, "reset_device_force", after(lambda args: _release(args[0], _opened[args[0]]))
    )

"""Hooks for pyACL's start-up and devices, so that ownership and devices are right in any order."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ge_prof._in_process import process
from ge_prof._in_process.native import flush_log, lib, path_to_c
from ge_prof._in_process.patching import Function, quietly
from ge_prof.hooks._loaders.pyacl_calls import Calls
from ge_prof.hooks._loaders.reporting import between_stops, note_acl_init

Arguments = tuple[Any, ...]

module = lib.ge_prof_private_acl


def after(
    note: Callable[[Arguments], object], success: object = 0
) -> Callable[[Function], Function]:
    """`note` gets a call's arguments if it returns `success`.

    That is unless the preloaded library has told the module of it.
    """
    # Held here, as a __del__ may call after this module's names are cleared.
    guard, told, flush = quietly, module.told, flush_log

    def wrapper_of(original: Function) -> Function:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            before = told()
            result = original(*args, **kwargs)
            with guard:
                if result == success and told() == before:
                    note(args)
                flush()
            return result

        return wrapper

    return wrapper_of


def _init(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        # acl.init goes first, so that a capture which its own config asks for is its own.
        result = original(*args, **kwargs)
        with quietly:
            if result == 0 and args and isinstance(args[0], str):
                module.note_config(path_to_c(args[0]))
            note_acl_init(had_config=result == 0 and any(args))
            process.start_if_armed()
            flush_log()
        return result

    return wrapper


def _open(original: Function) -> Function:
    call = between_stops(original)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        process.start_if_armed()
        before, began = module.told(), time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        result = call(*args, **kwargs)
        with quietly:
            with_context = isinstance(result, tuple)
            context, code = result if with_context else (0, result)
            if module.told() == before:
                lib.ge_prof_private_note_open(began, int(args[0]), with_context, context or 0, code)
            flush_log()
        return result

    return wrapper


def patch(calls: Calls) -> None:
    calls.wrap("init", _init)
    calls.wrap("finalize", after(lambda args: module.finalized()))
    # It gives the references that are left, and a code.
    calls.wrap("finalize_reference", after(lambda args: module.finalized(), (0, 0)))
    calls.wrap("rt.set_device", _open)
    calls.wrap("rt.create_context", _open)
    notes = {
        "set_context": lambda args: module.context_set(args[0]),
        "destroy_context": lambda args: module.context_destroyed(args[0]),
        "reset_device": lambda args: module.reset(args[0], False),
        "reset_device_force": lambda args: module.reset(args[0], True),
    }
    for name, note in notes.items():
        calls.wrap(f"rt.{name}", after(note))

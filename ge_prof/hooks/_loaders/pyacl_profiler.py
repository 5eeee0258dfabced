"""Hooks for the program's own profiler, to which the captures that nobody asked for give way."""

from __future__ import annotations

from typing import Any

from ge_prof._in_process.native import flush_log, lib
from ge_prof._in_process.patching import Function, Patches

IS_RUNNING = 100042

module = lib.ge_prof_private_acl


def _init(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        module.note_profiler(True)
        code = None
        try:
            code = original(*args, **kwargs)
        finally:
            module.note_profiler(code in (0, IS_RUNNING))
        return code

    return wrapper


def _finalize(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        code = IS_RUNNING if module.refuses_prof_finalize() else original(*args, **kwargs)
        module.note_profiler(False)
        flush_log()
        return code

    return wrapper


def patch(profiler: Any, patches: Patches) -> None:
    patches.wrap(profiler, "init", _init)
    patches.wrap(profiler, "finalize", _finalize)

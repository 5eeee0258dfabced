"""CANN's text for a failure. Reading it consumes it, so the program's own call is hooked too."""

from __future__ import annotations

import sys
from typing import Any

from ge_prof._in_process.native import ffi, from_c, lib, to_c
from ge_prof._in_process.patching import Function, Patches, quietly

READ = "get_recent_err_msg"

module = lib.ge_prof_private_acl


def _is_held_elsewhere(acl: Any) -> bool:
    """As after `from acl import get_recent_err_msg`: that call would go round our hook."""
    counts = {name: sys.getrefcount(x) for name, x in vars(acl).items() if callable(x)}
    return counts[READ] > min(counts.values())


def _text_to_c(text: object) -> Any:
    return to_c(text) if isinstance(text, str) else ffi.NULL


def _give(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        before = module.told()
        text = original(*args, **kwargs)
        with quietly:
            if module.told() == before:
                fresh = _text_to_c(text)
                text = from_c(module.error_text(fresh)) or text
        return text

    return wrapper


class Errors:
    """Making one hooks the calls."""

    def __init__(self, acl: Any, patches: Patches) -> None:
        self._acl, self._read = acl, None
        if callable(vars(acl).get(READ)) and not _is_held_elsewhere(acl):
            self._read = getattr(acl, READ)
            patches.wrap(acl, READ, _give)

    def read(self) -> object:
        """None unless the program's own call would still get the text."""
        return (
            self._read()
            if self._read and getattr(self._acl, READ, None) is not self._read
            else None
        )

    def explain_load(self, load: int) -> None:
        text = self.read() if module.wants_error_text() else None
        soc = (
            getattr(self._acl, "get_soc_name", None)
            if lib.ge_prof_private_is_initialised()
            else None
        )
        module.explain_load(load, _text_to_c(text), _text_to_c(soc and soc()))

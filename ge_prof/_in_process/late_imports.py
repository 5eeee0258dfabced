"""Imports that are put off, so that `import ge_prof` is quick.

A child that is forked during another thread's import hangs when it imports the same module. So a
fork waits for ours. Neither side waits longer than LONGEST_WAIT, so this cannot deadlock.
"""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LONGEST_WAIT = 1  # seconds


class _Importing:
    def __init__(self) -> None:
        self._lock = _thread.RLock()

    def __enter__(self) -> None:
        self._lock.acquire(timeout=LONGEST_WAIT)

    def __exit__(self, *exception: object) -> None:
        if self._lock._is_owned():  # type: ignore[attr-defined]
            self._lock.release()

    def renew(self) -> None:
        self._lock = _thread.RLock()


importing = _Importing()
os.register_at_fork(
    before=importing.__enter__, after_in_parent=importing.__exit__, after_in_child=importing.renew
)
_imported: dict[str, Any] = {}


def late(module: str) -> Any:
    """The module; at once, after the first time."""
    if module not in _imported:
        with importing:
            __import__(module)
        _imported[module] = sys.modules[module]
    return _imported[module]

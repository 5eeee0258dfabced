"""What was made of each file, so that those who look again read only what has changed."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Made = TypeVar("Made")


class _Known(NamedTuple):
    signature: tuple[int, int, int]  # the file's inode, size and time
    made: Any
    used: int = 0  # how much of a growing file that took in


class Memo:
    """Its methods give nothing for a file that has gone, and warn of one that cannot be read."""

    def __init__(self, remembers: bool = True) -> None:
        self._remembers = remembers
        self._now: dict[tuple[Path, object], _Known] = {}
        self._before = self._now

    def next_look(self) -> None:
        """Forgets the files that the last look did not ask for."""
        self._before, self._now = self._now, {}

    def _get(
        self,
        key: tuple[Path, object],
        renew: Callable[[_Known, _Known | None], _Known],
        warnings: list[str],
    ) -> Any:
        try:
            found = os.stat(key[0])
            if not stat.S_ISREG(found.st_mode):
                return None
            fresh = _Known((found.st_ino, found.st_size, found.st_mtime_ns), None)
            known = (self._now.get(key) or self._before.get(key)) if self._remembers else None
            if not known or known.signature != fresh.signature:
                known = renew(fresh, known)
        except FileNotFoundError:  # it has just been pruned
            return None
        except OSError as error:
            warnings.append(f"{key[0]}: {error.strerror}")
            return None
        if self._remembers:
            self._now[key] = known
        return known.made

    def whole(self, path: Path, make: Callable[[bytes], Made], warnings: list[str]) -> Made | None:
        def renew(fresh: _Known, _: object) -> _Known:
            with open(path, "rb", buffering=0) as file:
                return _Known(fresh.signature, make(file.read()))

        made: Made | None = self._get((path, make), renew, warnings)
        return made

    def growing(
        self, path: Path, scan: Callable[[bytes], tuple[list[Made], int]], warnings: list[str]
    ) -> list[Made]:
        """`scan` gives the items in some bytes, and how many bytes those took."""

        def renew(fresh: _Known, known: _Known | None) -> _Known:
            if (
                not known
                or known.signature[0] != fresh.signature[0]
                or known.used >= fresh.signature[1]
            ):
                known = _Known(fresh.signature, [])
            with path.open("rb") as file:
                file.seek(known.used)
                items, used = scan(file.read())
            return _Known(fresh.signature, known.made + items, known.used + used)

        return self._get((path, scan), renew, warnings) or []

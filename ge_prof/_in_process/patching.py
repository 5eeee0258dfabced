"""What all hooks are made of. None of it may change what the program sees."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import BuiltinFunctionType, ModuleType
from typing import Any

from ge_prof._in_process.native import warn_once

Function = Callable[..., Any]
_ABSENT = object()


class _Quietly:
    """A fault in our own bookkeeping is one warning for each cause. At exit, that may fail too."""

    def __init__(self) -> None:
        self._warn = warn_once
        self._ours = Exception

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, self._ours):
            return False
        try:  # noqa: SIM105 (contextlib may be gone by now)
            self._warn(f"a hook failed, so some loads may go unreported: {error!r}")
        except self._ours:
            pass
        return True


quietly = _Quietly()


class Patches:
    def __init__(self) -> None:
        self._made: dict[tuple[int, str], tuple[object, object, Function]] = {}

    def wrap(self, owner: object, name: str, wrapper_of: Callable[[Function], Function]) -> None:
        """Does nothing if the function is absent, as in older releases, or is wrapped already."""
        original = getattr(owner, name, None)
        if not callable(original) or (id(owner), name) in self._made:
            return
        before = vars(owner).get(name, _ABSENT)
        if isinstance(before, classmethod):
            original = before.__func__
        wrapper: Any = functools.wraps(original)(wrapper_of(original))
        if isinstance(owner, ModuleType) and isinstance(original, BuiltinFunctionType):
            wrapper.__module__ = owner.__name__  # where pickle looks for it
        if isinstance(before, (staticmethod, classmethod)):
            wrapper = type(before)(wrapper)
        self.put(owner, name, wrapper)

    def put(self, owner: object, name: str, value: Any) -> None:
        if (id(owner), name) not in self._made:
            self._made[id(owner), name] = owner, vars(owner).get(name, _ABSENT), value
            setattr(owner, name, value)

    def undo(self) -> None:
        """A wrapper that someone else has since wrapped has to stay."""
        for key, (owner, before, wrapper) in list(self._made.items()):
            name = key[1]
            if vars(owner).get(name) is not wrapper:
                continue
            del self._made[key]
            if before is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, before)


class Guard(_Quietly):
    """For hooks into a package's internals: one warning, however many of them do not fit."""

    def __init__(self, package: str) -> None:
        super().__init__()
        self._package, self._has_warned = package, False
        self._warn = self._differs

    def _differs(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn_once(
                f"this version of {self._package} is not as ge_prof expects, so some of its work "
                f"goes unreported: {message.partition(': ')[2]}"
            )


def argument(args: tuple[Any, ...], kwargs: dict[str, Any], place: int, name: str = "") -> Any:
    return args[place] if place < len(args) else kwargs.get(name)

"""What every loader's hooks are made of. None of it may change what the program sees."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

from ge_prof._fast import call_in_turnstile
from ge_prof._loads import ModelLoad, unclaimed_load
from ge_prof._native import lib, warn_once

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
        wrapper: Any = functools.wraps(original)(wrapper_of(original))
        before = vars(owner).get(name, _ABSENT)
        if isinstance(before, staticmethod):
            wrapper = staticmethod(wrapper)
        self._made[id(owner), name] = owner, before, wrapper
        setattr(owner, name, wrapper)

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


def argument(args: tuple[Any, ...], kwargs: dict[str, Any], place: int, name: str = "") -> Any:
    return args[place] if place < len(args) else kwargs.get(name)


def between_stops(original: Function) -> Function:
    """For a call that sets a device, which must not meet our start or stop of CANN's collector."""
    call = call_in_turnstile
    return lambda *args, **kwargs: call(original, args, kwargs)


def note_acl_init(had_config: bool) -> None:
    how = lib.GE_PROF_ACL_WITH_CONFIG if had_config else lib.GE_PROF_ACL_BARE
    lib.ge_prof_private_note_acl_init(how)


def path_or_none(value: object) -> str | os.PathLike[str] | None:
    return value if isinstance(value, (str, os.PathLike)) else None


@contextlib.contextmanager
def reported(load: ModelLoad) -> Iterator[ModelLoad]:
    """Reports `load`, unless the program has a `model_load` block of its own around this one."""
    own = unclaimed_load.get()
    if own is None or not own._load:  # a task keeps the context of a block that has ended
        with load:
            unclaimed_load.set(None)
            yield load
    else:
        unclaimed_load.set(None)
        yield own

"""What the loaders' hooks share."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ge_prof._in_process._fast import call_in_turnstile
from ge_prof._in_process.loads import ModelLoad, unclaimed_load
from ge_prof._in_process.native import lib
from ge_prof._in_process.patching import Function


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

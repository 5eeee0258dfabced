"""Hooks for pyACL's waits, copies and memory; and for any call, for its code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ge_prof._in_process._fast import call_acl
from ge_prof._in_process.native import lib
from ge_prof._in_process.patching import Function, Patches

Wrap = Callable[[Function], Function]


class Call(NamedTuple):
    """Its kind is one of acl_calls.h's. The places of that kind's values follow."""

    kind: str = "PLAIN"
    first: int = -1
    second: int = -1
    factor: int = -1  # of the first
    done: int = 0  # the status that a query then gives


CALLS = {
    "rt.synchronize_stream": Call("WAIT_STREAM", 0),
    "rt.synchronize_stream_with_timeout": Call("WAIT_STREAM", 0),
    "rt.synchronize_event": Call("WAIT_EVENT", 0),
    "rt.synchronize_event_with_timeout": Call("WAIT_EVENT", 0),
    "rt.synchronize_device": Call("WAIT_DEVICE"),
    "rt.synchronize_device_with_timeout": Call("WAIT_DEVICE"),
    "rt.stream_query": Call("ASK_STREAM", 0),
    "rt.query_event": Call("ASK_EVENT", 0),
    "rt.query_event_status": Call("ASK_EVENT", 0, done=1),
    "rt.record_event": Call("RECORD", 0, 1),
    "rt.stream_wait_event": Call("FOLLOW", 1, 0),
    "rt.create_stream": Call(),
    "rt.create_event": Call(),
    "rt.memcpy": Call("COPY", 3, 4),
    "rt.memcpy2d": Call("COPY", 4, 6, factor=5),
    "rt.memcpy_async": Call(),
    "rt.memset": Call(),
    "rt.malloc_host": Call(),
    "rt.malloc": Call("ALLOCATE", 0),
    "rt.malloc_align32": Call("ALLOCATE", 0),
    "rt.malloc_cached": Call("ALLOCATE", 0),
    "rt.malloc_physical": Call("ALLOCATE", 0),
    "media.dvpp_malloc": Call("ALLOCATE", 0),
    "himpi.dvpp_malloc": Call("ALLOCATE", 1),
    "rt.free": Call("FREE", 0),
    "rt.free_physical": Call("FREE", 0),
    "media.dvpp_free": Call("FREE", 0),
    "himpi.dvpp_free": Call("FREE", 0),
}


class Calls:
    """Each is named as the program names it, without `acl.`. `read` gives CANN's text."""

    def __init__(self, acl: Any, patches: Patches, read: Callable[[], object]) -> None:
        self._acl, self._patches, self._read = acl, patches, read

    def hook_of(self, name: str, call: Call) -> tuple[Any, ...]:
        kind = getattr(lib, f"GE_PROF_CALL_{call.kind}")
        read = None if call.kind == "LOAD" else self._read
        return f"acl.{name}".encode(), kind, call.first, call.factor, call.second, call.done, read

    def wrap(self, name: str, around: Wrap | None = None, call: Call = Call()) -> None:  # noqa: B008
        hook, tell = self.hook_of(name, call), call_acl

        def wrapper_of(original: Function) -> Function:
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                return tell(hook, original, args, kwargs)

            return around(wrapper) if around else wrapper

        part, _, function = name.rpartition(".")
        owner = getattr(self._acl, part, None) if part else self._acl
        self._patches.wrap(owner, function, wrapper_of)

    def wrap_listed(self) -> None:
        for name, call in CALLS.items():
            self.wrap(name, call=call)

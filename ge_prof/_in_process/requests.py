"""A request that the program marks for itself."""

from __future__ import annotations

import sys
from time import monotonic

from ge_prof._in_process import process
from ge_prof._in_process._fast import is_monitoring, request_end, request_join, request_name
from ge_prof._in_process.current import current, homes, settle, unclaimed
from ge_prof._in_process.late_imports import importing, late

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])


IS_ASYNC = 0x280  # the flags of a coroutine's code, and of an asynchronous generator's


def _feel_pulse() -> Any:
    if "asyncio" in sys.modules and is_monitoring():
        return late("ge_prof._in_process.event_loop").pulse(monotonic())
    return None


class request:
    """`with request("POST /infer", id=None):` is one request. An exception is a failure.

    `route` is a template, with none of a user's data. With no `id` it gets one of ours. The loads,
    executions and ranges within belong to it. Within a request that a server's hook has begun, it
    names that one. If another process has that id in flight, this is a part of its request, and is
    not counted again. As a decorator, it makes each call a request.
    """

    def __init__(self, route: str, id: object = None) -> None:  # noqa: A002
        if not isinstance(route, str):
            raise TypeError(f"a route must be str, not {type(route).__name__}")
        self._route = route
        self._id = id if id is None or isinstance(id, bytes) else str(id)
        self._entries: list[tuple[int, int]] = []

    def __enter__(self) -> None:
        process.start_for_request()
        handle = outer = current.get()
        if outer in unclaimed and request_name(outer, self._route, self._id):
            unclaimed.discard(outer)
        else:
            task = pulse.task() if (pulse := _feel_pulse()) else None
            current.set(handle := request_join(self._route, self._id))
            if task is None and sys._getframe(1).f_code.co_flags & IS_ASYNC:
                homes[handle] = None  # as under trio, where its thread's stack may be another's
            elif handle:
                settle(handle, task)
        self._entries.append((handle, outer))

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # Tasks may overlap in one object, and each has its own request in its context.
        own = current.get()
        entry = next((e for e in reversed(self._entries) if e[0] == own), self._entries[-1])
        self._entries.remove(entry)
        handle, outer = entry
        failure = None if kind is None or kind is GeneratorExit else kind.__name__
        current.set(outer)
        if handle != outer:
            _feel_pulse()
            request_end(handle, failure)
            homes.pop(handle, None)

    def _fresh(self) -> request:
        return request(self._route, self._id)

    def __call__(self, function: Function, /) -> Function:
        with importing:
            from ge_prof._in_process.decorate import decorate

        return decorate(self, function)  # type: ignore[return-value]

"""A request that the program marks for itself."""

from __future__ import annotations

import sys
from time import monotonic

from ge_prof._in_process import process
from ge_prof._in_process._fast import is_monitoring, request_begin, request_end, request_name
from ge_prof._in_process.current import current, unclaimed
from ge_prof._in_process.late_imports import importing, late

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])


def _feel_pulse() -> None:
    if "asyncio" in sys.modules and is_monitoring():
        late("ge_prof._in_process.event_loop").pulse(monotonic())


class request:
    """`with request("POST /infer", id=None):` is one request. An exception is a failure.

    `route` is a template, with none of a user's data. With no `id` it gets one of ours. The loads,
    executions and ranges within belong to it. Within a request that a server's hook has begun, it
    names that one. As a decorator, it makes each call a request.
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
            _feel_pulse()
            current.set(handle := request_begin(self._route, self._id, 0))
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

    def _fresh(self) -> request:
        return request(self._route, self._id)

    def __call__(self, function: Function, /) -> Function:
        with importing:
            from ge_prof._in_process.decorate import decorate

        return decorate(self, function)  # type: ignore[return-value]

"""One HTTP request, however many layers of server, bridge and framework it passes through.

The outermost hook begins it. Those further in find it by the context variable that holds its
handle, so nothing is added to the host's scope or environ. Of a request, the hooks take its method
and its ids, and nothing else.
"""

from __future__ import annotations

import re

from ge_prof._in_process._fast import request_begin, request_end, request_name, request_trace
from ge_prof._in_process.current import current, homes, settle, unclaimed
from ge_prof.hooks._servers.steps import NOT_STEPPING, Stepper

FIRST_SERVER_ERROR = 500
# A client may send any word as its method.
METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
# A later version may add fields.
TRACEPARENT = re.compile(
    r"\s*(?!ff|00.{53}-)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}\b",
    re.IGNORECASE,
)
# What servers and frameworks raise in a handler whose client has gone.
CLIENT_HAS_GONE = frozenset(
    [
        "ClientDisconnect",
        "ClientDisconnected",
        "NoMoreData",
        "RequestAborted",
        "UnreadablePostError",
        "RequestCancelled",
    ]
)

_in_flight: dict[int, Exchange] = {}
exchange_of = _in_flight.get


def begin(route: str | None, given: str | bytes | None, traceparent: str | None, ago: float) -> int:
    """Begins a request. With no id given, its trace's serves."""
    if not traceparent or not (match := TRACEPARENT.match(traceparent)):
        return request_begin(route, given, ago)
    request = request_begin(route, given or match[1], ago)
    request_trace(request, bytes.fromhex(match[1] + match[2]))
    return request


class Exchange(Stepper):
    is_on_loop = False
    __slots__ = ("handled", "is_routed", "method", "prefix", "status")

    def __init__(
        self, method: str, given: str | bytes | None, traceparent: str | None, ago: float = 0
    ) -> None:
        self.request = request = (
            begin(None, given, traceparent, ago) if traceparent else request_begin(None, given, ago)
        )
        self.method, self.prefix, self.status, self.step_began = method, "", 0, NOT_STEPPING
        self.is_routed = False
        self.handled: str | None = None  # an exception that the framework has made a response of
        if request:
            _in_flight[request] = self
            unclaimed.add(request)
            self._settle()

    def _settle(self) -> None:
        settle(self.request)

    def name(self, template: str, is_final: bool = True) -> None:
        """A mount gives a name too, which an app within it may better."""
        if not self.is_routed:
            method = self.method if self.method in METHODS else "OTHER"
            request_name(self.request, f"{method} {self.prefix}{template}", None)
            self.is_routed = is_final

    def fail(self, failure: str) -> None:
        """Whatever its status has been."""
        self.handled, self.status = self.handled or failure, FIRST_SERVER_ERROR

    def _failure(self, error: BaseException | None, client_has_gone: bool) -> str | None:
        if error is not None:
            failure = self.handled or type(error).__name__
        elif self.status >= FIRST_SERVER_ERROR:
            failure = self.handled or f"status {self.status}"
        else:
            return None if self.status or client_has_gone else self.handled or "no response"
        is_knock_on = client_has_gone and failure.endswith(("CancelledError", "Cancelled"))
        return None if is_knock_on or failure in CLIENT_HAS_GONE else failure

    def end(self, error: BaseException | None = None, client_has_gone: bool = False) -> None:
        """A client that leaves is no failure of the server's."""
        request, self.request = self.request, 0
        if _in_flight.pop(request, None):
            unclaimed.discard(request)
            is_fine = error is None and 0 < self.status < FIRST_SERVER_ERROR
            request_end(request, None if is_fine else self._failure(error, client_has_gone))
            homes.pop(request, None)


def exchange_now() -> Exchange | None:
    """The one that the running code works for."""
    return _in_flight.get(current.get()) if _in_flight else None

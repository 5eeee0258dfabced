"""What the servers' hooks take from a request: its method and its ids, and nothing else."""

from __future__ import annotations

import re

from ge_prof._in_process._fast import request_begin, request_trace

KEY = "ge_prof.request"  # in an ASGI scope or a WSGI environ
FIRST_SERVER_ERROR = 500
# A client may send any word as its method.
METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
TRACEPARENT = re.compile(r"\s*[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-([0-9a-f]{16})?", re.IGNORECASE)


def route_name(method: str, template: str) -> str:
    return f"{method if method in METHODS else 'OTHER'} {template}"


def begin(route: str | None, given: str | bytes | None, traceparent: str | None, ago: float) -> int:
    """Begins a request. With no id given, its trace's serves."""
    if not traceparent or not (match := TRACEPARENT.match(traceparent)):
        return request_begin(route, given, ago)
    request = request_begin(route, given or match[1], ago)
    request_trace(request, bytes.fromhex(match[1] + (match[2] or "")))
    return request

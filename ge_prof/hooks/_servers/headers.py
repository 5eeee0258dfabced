"""What the servers' hooks take from a request: its method and its id, and nothing else."""

from __future__ import annotations

import re

KEY = "ge_prof.request"  # in an ASGI scope or a WSGI environ
FIRST_SERVER_ERROR = 500
# A client may send any word as its method.
METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
TRACEPARENT = re.compile(r"\s*[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-", re.IGNORECASE)


def route_name(method: str, template: str) -> str:
    return f"{method if method in METHODS else 'OTHER'} {template}"


def trace_id(traceparent: str | None) -> str | None:
    match = TRACEPARENT.match(traceparent) if traceparent else None
    return match[1] if match else None

"""Kept work in the shape that tracing tools take."""

from __future__ import annotations

from typing import Any, NamedTuple

REQUEST_ID = "ge_prof.request.id"


class Span(NamedTuple):
    name: str
    start_ns: int
    duration_ns: int
    attributes: dict[str, Any]
    failure: str | None = None


class Trace(NamedTuple):
    key: str  # the same whenever this work is read, and unlike any other's
    kind: str
    process: str
    host: str | None
    pid: int
    callers_ids: tuple[str, str] | None  # of its trace and its span
    whole: Span
    parts: list[Span]

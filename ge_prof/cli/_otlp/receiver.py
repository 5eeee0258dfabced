"""Sends traces through OpenTelemetry's exporter, which reads the standard variables."""

from __future__ import annotations

import hashlib
import logging
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from ge_prof._in_process.errors import Error
from ge_prof._in_process.native import VERSION
from ge_prof.analysis._output.requests.span import Span, Trace

SCOPE, SAMPLED = InstrumentationScope("ge_prof", VERSION), TraceFlags(TraceFlags.SAMPLED)
USUAL_URL, PATH, GRPC_PORT = "http://localhost:4318", "/v1/traces", 4317
UNFIT = re.compile(r"code: 4(00|13|22)\b")
TRACE_ID_SIZE, SPAN_ID_SIZE = 16, 8


class Refused(Error):
    pass


class Unfit(Refused):
    """For what the post holds, so that it would be no use to send it again."""


def endpoint(given: str | None) -> str:
    """ValueError if it is no URL. One that is given with no path gets OTLP's."""
    base = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").strip() or USUAL_URL
    own = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "").strip()
    url = urlsplit((given or own or base.rstrip("/") + PATH).strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(url)
    return (url._replace(path=PATH) if given and url.path in ("", "/") else url).geturl()


def _id(key: str, size: int) -> int:
    """The same each time, so that a receiver can tell a repeat."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=size).digest(), "big")


@cache
def _resource(host: str | None, pid: int) -> Any:
    ours = {"service.name": "ge_prof", "process.pid": pid} | ({"host.name": host} if host else {})
    return Resource(ours).merge(OTELResourceDetector().detect())


def _spans(trace: Trace) -> Iterator[Any]:
    trace_id, caller = _id(trace.key, TRACE_ID_SIZE), None
    if trace.callers_ids:
        trace_id, span_id = (int(text, 16) for text in trace.callers_ids)
        caller = SpanContext(trace_id, span_id, True, SAMPLED)

    def made(number: int, span: Span, parent: Any, kind: Any) -> Any:
        return ReadableSpan(
            span.name,
            SpanContext(trace_id, _id(f"{trace.key} {number}", SPAN_ID_SIZE), False, SAMPLED),
            parent,
            _resource(trace.host, trace.pid),
            span.attributes,
            kind=kind,
            status=Status(StatusCode.ERROR, span.failure) if span.failure else Status(),
            start_time=span.start_ns,
            end_time=span.start_ns + span.duration_ns,
            instrumentation_scope=SCOPE,
        )

    kind = SpanKind.SERVER if trace.kind == "request" else SpanKind.INTERNAL
    yield (whole := made(0, trace.whole, caller, kind))
    for number, part in enumerate(trace.parts, 1):
        yield made(number, part, whole.context, SpanKind.INTERNAL)


class Receiver(logging.Handler):
    """The exporter says why it failed only in its log."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._parts = parts = urlsplit(url)
        self.shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._exporter = OTLPSpanExporter(url)
        self._said: deque[str] = deque(maxlen=2)
        logging.getLogger(OTLPSpanExporter.__module__).addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._said.append(record.getMessage().replace(self._parts.query or "\0", "…"))

    def send(self, traces: Iterable[Trace]) -> None:
        self._said.clear()
        spans = [span for trace in traces for span in _spans(trace)]
        if self._exporter.export(spans) is not SpanExportResult.SUCCESS:
            hint = " That port is for gRPC; use 4318." * (self._parts.port == GRPC_PORT)
            kind = Unfit if UNFIT.search(said := " ".join(self._said)) else Refused
            raise kind(f"{self.shown} did not take the traces.{hint} {said}")

"""What the monitor costs in time, memory and disk, and how fast a week of its files is read."""

import argparse
import asyncio
import json
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import TracerProvider
from prometheus_client import Histogram
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

import ge_prof
from benchmarks import commands
from benchmarks.markers import ROUNDS, statement
from benchmarks.measure import Result, interleave, run_python

REQUESTS, WORKERS, MINUTES_IN_WEEK, MINUTE_NS = 500, 4, 7 * 24 * 60, 60 * 10**9
HEADERS = [(b"host", b"localhost"), (b"accept", b"*/*"), (b"user-agent", b"benchmark")]
SCOPE = {"type": "http", "method": "GET", "path": "/infer", "query_string": b"", "headers": HEADERS}

# It runs until a whole minute of the clock is in the log. About ten requests are in flight.
TRAFFIC = """
import asyncio, os, random, time, ge_prof
def footprint():
    pages = int(open("/proc/self/statm").read().split()[1])
    return pages * os.sysconf("SC_PAGESIZE"), len(os.listdir("/proc/self/task"))
async def handle():
    with ge_prof.request("POST /infer"):
        with ge_prof.range("decode"):
            await asyncio.sleep(0.001)
        with ge_prof.execute(1):
            await asyncio.sleep(random.lognormvariate(-5, 0.5))
async def traffic(until):
    due = time.time()
    while due < until:
        due += 0.001
        asyncio.create_task(handle())
        await asyncio.sleep(due - time.time())
asyncio.run(traffic(time.time() + 2))
before = footprint()
ge_prof.init({"profiler": {"switch": "off", "output": "traffic"}}, monitor=True)
ge_prof.report_model_load(1, "model")
asyncio.run(traffic(time.time() // 60 * 60 + 122))
print(*(now - then for now, then in zip(footprint(), before)))
"""


def monitoring(folder: Path) -> ge_prof.profiling:
    return ge_prof.profiling({"profiler": {"switch": "off", "output": folder}}, monitor=True)


def _execute(folder: Path) -> Result:
    trials = {
        "ours": statement("with call(1): pass", call=ge_prof.execute),
        "peer": statement("with call(): pass", call=Histogram("run", "", registry=None).time),
    }
    with monitoring(folder / "execute"):
        times = interleave(trials, ROUNDS)
    return Result(
        "`with execute(id)`", times["ours"], "ns", 0.15, "`Histogram.time()`", times["peer"]
    )


async def _request_ns(app: Any) -> float:
    async def receive() -> dict[str, Any]:
        return {"type": "http.request"}

    async def send(message: object) -> None:
        pass

    began = time.thread_time_ns()
    for _ in range(REQUESTS):
        await app(dict(SCOPE), receive, send)
    return (time.thread_time_ns() - began) / REQUESTS


def _asgi(folder: Path) -> Result:
    async def infer(request: object) -> Response:
        return Response(b"answer")

    app = Starlette(routes=[Route("/infer", infer)])
    traced = OpenTelemetryMiddleware(
        app, tracer_provider=TracerProvider(), meter_provider=MeterProvider()
    )

    def trial(app: Any, hooked: bool) -> float:
        if hooked:
            ge_prof.instrument()
        try:
            return asyncio.run(_request_ns(app))
        finally:
            ge_prof.uninstrument()

    trials = {"bare": (app, False), "ours": (app, True), "peer": (traced, False)}
    with monitoring(folder / "asgi"):
        times = interleave({name: partial(trial, *how) for name, how in trials.items()}, ROUNDS)
    (served,) = commands.json_of("report", folder / "asgi")["served"]
    if (served["name"], served["count"]) != ("GET /infer", (ROUNDS + 1) * REQUESTS):
        raise RuntimeError("the hook did not count every request")
    ours, peer = (times[name] - times["bare"] for name in ("ours", "peer"))
    return Result("What the hook adds to an ASGI request", ours, "µs", 0.04, "OpenTelemetry", peer)


def _whole_minute(folder: Path) -> list[str]:
    """The lines of the log's last minute: its counts, and then what it kept."""
    (log,) = folder.glob("*.ndjson")
    lines = log.read_text().splitlines(keepends=True)
    return lines[max(n for n, line in enumerate(lines) if '"kind":"minute"' in line) :]


def _write_week(folder: Path, totals: Path, minute: list[str]) -> None:
    """That minute again and again, with other times and lengths."""
    folder.mkdir()
    for worker in range(WORKERS):
        stem = f"ge_prof_{worker + 1}_{'ABCD'[worker] * 8}.1"
        (folder / f"{stem}.totals.json").write_bytes(totals.read_bytes())
        entries = list(map(json.loads, minute))
        with (folder / f"{stem}.0.ndjson").open("w") as log:
            for number in range(MINUTES_IN_WEEK):
                for entry in entries:
                    times = {key: entry[key] for key in ("start_ns", "end_ns") if key in entry}
                    back_ns = (MINUTES_IN_WEEK - number) * MINUTE_NS
                    copy = entry | {key: ns - back_ns for key, ns in times.items()}
                    if entry["kind"] == "minute":
                        copy["number"] = number + 10
                    else:
                        copy["duration_ns"] += number * 7919 % 10**6
                    print(json.dumps(copy, separators=(",", ":")), file=log)


def _files(folder: Path) -> Iterator[Result]:
    memory, threads = run_python(TRAFFIC, folder)
    minute = _whole_minute(folder / "traffic")
    count = sum(s["count"] for s in json.loads(minute[0])["series"] if s["kind"] == "request")
    (totals,) = folder.glob("traffic/*.totals.json")
    yield Result(
        "Bytes stored for a request, at 1,000 a second", len("".join(minute)) / count, "", 1
    )
    yield Result("Resident memory that it adds", memory, "MB", 4)
    yield Result("Threads that it adds", threads, "", 1)
    week = folder / "week"
    _write_week(week, totals, minute)
    size = sum(path.stat().st_size for path in week.iterdir())
    yield Result("A week of four such workers", size, "MB")
    readings = {
        "`slow`": ["slow"],
        "`slow --since 6d`": ["slow", "--since=6d"],
        "`report`": ["report"],
        "`report --since 6d`": ["report", "--since=6d"],
        "`report --html`": ["report", f"--html={folder}/week.html"],
    }
    trials = {what: commands.ge_prof(*words, week).measure for what, words in readings.items()}
    for what, took in interleave(trials, 3).items():
        yield Result(f"{what} on that week", took, "s", 5)


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    yield _execute(folder)
    yield _asgi(folder)
    yield from _files(folder)

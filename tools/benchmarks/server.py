"""What the hooks cost: for one execute, and in a real server's throughput."""

import argparse
import contextlib
import json
import statistics
import sys
import time
import types
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ge_prof
from benchmarks.commands import json_of
from benchmarks.markers import recording, statement
from benchmarks.measure import Result, interleave
from ge_prof.analysis import read
from live_server import EXAMPLES, Server, exchange, serve

WIDTH, LAYERS = 128, 12
BATCH = bytes(4 * WIDTH * 128)
REQUESTS, ROUNDS, LIVES = 20, 100, 8
SENT = LIVES * (ROUNDS + 1) * (REQUESTS + 1)


def _hooked_execute(folder: Path) -> Result:
    def empty_wrapper(*args: Any, **kwargs: Any) -> Any:
        return min(*args, **kwargs)

    acl = types.ModuleType("acl")
    models = vars(acl)["mdl"] = types.SimpleNamespace(execute=min)  # in C, and gives 0, as pyACL's
    sys.modules["acl"] = acl
    ge_prof.instrument()
    trials = {
        "bare": statement("call(1, 2, 0)", call=min),
        "wrapped": statement("call(1, 2, 0)", call=empty_wrapper),
        "hooked": statement("call(1, 2, 0)", call=models.execute),
        "span": statement("with call(1): pass", call=ge_prof.execute),
    }
    with recording(folder):
        times = interleave(trials, 41)
    ge_prof.uninstrument()
    del sys.modules["acl"]
    allowance = 2 * (times["wrapped"] - times["bare"]) + times["span"]
    added = times["hooked"] - times["bare"]
    return Result(
        "What a hook adds to an execute", added, "ns", 1, "two empty wrappers and a span", allowance
    )


def _request_ns(server: Server) -> float:
    with contextlib.closing(server.connect()) as connection:
        exchange(connection, "/infer/model", BATCH)
        began = time.perf_counter_ns()
        for _ in range(REQUESTS):
            exchange(connection, "/infer/model", BATCH)
        return (time.perf_counter_ns() - began) / REQUESTS


def _one_life(folder: Path, life: int) -> dict[str, float]:
    """Two processes of one program differ by a percent or two, so each is started several times."""
    configs = [("plain", None), ("again", None), ("profiled", "on.json")]
    configs += [("monitored", "monitor.json")]
    with contextlib.ExitStack() as stack:
        servers = {
            name: stack.enter_context(serve(folder, config=config))
            for name, config in configs[life % 4 :] + configs[: life % 4]
        }
        for server in servers.values():
            server.wait_for_workers(1)
        times = interleave(
            {n: partial(_request_ns, server) for n, server in servers.items()}, ROUNDS
        )
        for server in servers.values():
            server.stop()
    return times


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    sys.path.append(str(EXAMPLES))
    from toy_models import write_model

    yield _hooked_execute(folder)
    (folder / "models").mkdir()
    write_model(folder / "models/model.onnx", WIDTH, LAYERS)
    config: object = {
        "profiler": {"switch": "on", "output": "served"},
        "ge_prof": {"collector": "embedded"},
    }
    (folder / "on.json").write_text(json.dumps(config))
    config = {"profiler": {"switch": "off", "output": "counted"}, "ge_prof": {"monitor": True}}
    (folder / "monitor.json").write_text(json.dumps(config))
    lives = [_one_life(folder, life) for life in range(LIVES)]
    counts = [served["count"] for served in json_of("report", folder / "counted")["served"]]
    if [len(read(folder / "served").executions), *counts] != [SENT] * 3:
        raise RuntimeError("a profiled server did not record every request")
    plain = statistics.median(life["plain"] for life in lives)
    for what, name, limit in (
        ("recording", "profiled", 1.02),
        ("with the monitor", "monitored", 1.02),
        ("a second unprofiled server", "again", None),
    ):
        ratio = statistics.median(life[name] / life["plain"] for life in lives)
        yield Result(
            f"Time for each request, {what}", ratio * plain, "µs", limit, "unprofiled", plain
        )

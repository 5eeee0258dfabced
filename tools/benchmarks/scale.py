"""Whole commands on gigabytes of ranges and executions. It needs 20 GB in $TMPDIR."""

from __future__ import annotations

import argparse
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import Command, ge_prof
from benchmarks.measure import Result, interleave, run_python

WORKERS, REQUESTS = 8, 10**9 // 296
# Each request is a range around an execution. It prints when it began and when it ended.
WORKER = """
import ge_prof, time
config = {{"profiler": {{"switch": "on", "output": "{output}", "storage_limit": "2000MB"}}}}
with ge_prof.profiling(config, collector="embedded"):
    for model in range(4):
        ge_prof.report_model_load(model, f"model {{model}}")
    routes = ["POST /embed", "POST /rerank", "POST /detect", "GET /health"]
    for number in range({requests}):
        if number in ({requests} * 46 // 100, {requests} * 54 // 100):
            print(time.time_ns() // 1000)
        with ge_prof.range(routes[number & 3]), ge_prof.execute(number & 3):
            pass
assert not ge_prof.status().dropped
"""


def _without_index(folder: Path) -> None:
    """As CANN's captures are, and 0.1's."""
    for done in folder.rglob("*.done"):
        done.write_text(done.read_text().partition("earliest")[0])


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    prof, out = folder / "prof", folder / "out"
    windows = [
        run_python(WORKER.format(output=prof / str(number), requests=REQUESTS), folder)
        for number in range(WORKERS)
    ]
    os.sync()
    two = [prof / "0", prof / "1"]
    files = [path for part in two for path in part.rglob("*.slice_*")]
    trials = {"ours": ge_prof("report", *two).measure, "cat": Command("cat", *files).measure}
    times = interleave(trials, 5)
    yield Result("`report`, 2 GB", times["ours"], "s", 10, "cat", times["cat"])

    since, until = map(int, windows[WORKERS // 2])
    whole, window = (
        ge_prof("report", prof),
        ge_prof("report", prof, "--since", since, "--until", until),
    )
    for what in ("`report`, 1% of 8 GB", "The same, with no index"):
        times = interleave({"whole": whole.measure, "window": window.measure}, 3)
        yield Result(what, times["window"], "s", 0.1, "the whole", times["whole"])
        _without_index(prof)

    commands = {
        "`report --html`": ge_prof("report", prof, "--html", out / "page.html"),
        "`diff`": ge_prof("diff", prof, prof),
    }
    for kind in ("trace", "csv", "parquet"):
        commands[f"`export`, {kind}"] = ge_prof("export", prof, "--format", kind, "-o", out / kind)
    for name, command in commands.items():
        took = command.measure()
        yield Result(f"{name}, 8 GB, in {took / 1e9:.0f} s", command.peak, "MB", 400)
        shutil.rmtree(out, ignore_errors=True)

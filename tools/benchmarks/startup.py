"""What importing ge_prof, reporting a load and keeping a capture open cost."""

import argparse
import json
import struct
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import ge_prof
from benchmarks.measure import Result, interleave, run_python
from om_files import HEADER_SIZE, write_om

LOADS = 200
IMPORT = "import time; t = time.perf_counter_ns(); import {}; print(time.perf_counter_ns() - t)"
CAPTURE = """
import os, time, json, logging, ge_prof
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
memory, threads = resident(), len(os.listdir("/proc/self/task"))
ge_prof.init({"profiler": {"switch": "on"}}, collector="embedded")
for model_id in range(20000):  # more than a lap of the ring
    ge_prof.report_model_load(model_id % 8, "model")
print(resident() - memory, len(os.listdir("/proc/self/task")) - threads)
ge_prof.stop()
ge_prof.start()
ge_prof.report_model_load(1, "model")
began = time.perf_counter_ns()
ge_prof.stop()
print(time.perf_counter_ns() - began)
"""
WATCH = """
import os, time, ge_prof
open("acl.json", "w").write('{"profiler": {"switch": "off"}, "ge_prof": {"watch": true}}')
threads = len(os.listdir("/proc/self/task"))
ge_prof.init("acl.json")
time.sleep(1)
began = time.process_time_ns()
time.sleep(10)
print((time.process_time_ns() - began) / 10, len(os.listdir("/proc/self/task")) - threads)
"""


def _imports(folder: Path) -> Result:
    def trial(name: str) -> float:
        return run_python(IMPORT.format(name), folder)[0]

    times = interleave({name: partial(trial, name) for name in ("ge_prof", "jsonschema")}, 11)
    return Result(
        "`import ge_prof`", times["ge_prof"], "ms", 0.25, "jsonschema", times["jsonschema"]
    )


def _ours(path: Path) -> float:
    began = time.perf_counter_ns()
    for _ in range(LOADS):
        with ge_prof.model_load(path) as load:
            load.model_id = 1
    return (time.perf_counter_ns() - began) / LOADS


def _plain(path: Path, log: BinaryIO) -> float:
    began = time.perf_counter_ns()
    for _ in range(LOADS):
        with open(path, "rb") as file:
            file.read(HEADER_SIZE)
            count, _, offset, size = struct.unpack("<4Q", file.read(32))
            file.seek(HEADER_SIZE + 8 + 24 * count + offset)
            file.read(size)
        for event in ("begin", "end"):
            log.write(json.dumps({"event": event, "path": str(path)}).encode() + b"\n")
    return (time.perf_counter_ns() - began) / LOADS


def _loads(folder: Path) -> Iterator[Result]:
    config = {"profiler": {"switch": "on", "output": folder / "loads"}}
    cases = {"1 kB graph, 1 MB": (10**3, 10**6), "300 kB graph, 4 GB": (3 * 10**5, 4 * 10**9)}
    with ge_prof.profiling(config, collector="embedded"), open(folder / "log", "ab", 0) as log:
        for label, (graph, weights) in cases.items():
            path = write_om(folder / "model.om", graph_size=graph, weights_size=weights)
            trials = {"ours": partial(_ours, path), "plain": partial(_plain, path, log)}
            times = interleave(trials, 15)
            what = f"`model_load`, {label} of weights"
            yield Result(what, times["ours"], "µs", 3, "plain Python", times["plain"])


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    yield _imports(folder)
    yield from _loads(folder)
    memory, threads, stop = run_python(CAPTURE, folder)
    yield Result("Resident memory that a capture adds", memory, "MB", 8)
    yield Result("Threads that a capture adds", threads, "", 1)
    yield Result("Stopping a capture", stop, "ms")
    cpu, threads = run_python(WATCH, folder)
    yield Result("CPU a second, idle with `watch`", cpu, "ms", 1)
    yield Result("Threads that `watch` adds", threads, "", 1)

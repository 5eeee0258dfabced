"""Whole commands on large captures, beside the vendor's analyser if its path is given."""

from __future__ import annotations

import argparse
import compileall
import os
import shutil
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.commands import Command, ge_prof
from benchmarks.measure import Result, interleave
from ge_prof import analysis
from prof_folders import ACL, FLIP_TASK, LOAD, MODEL, NODE, ProfFolder

MILLION = 10**6
APIS, THREADS, OPERATORS = 20, 4, 200
WRAP = 2**16
PIPES = {
    "aic": ("mac", "scalar", "mte1", "mte2", "fixpipe"),
    "aiv": ("vec", "scalar", "mte2", "mte3"),
}


def span_capture(parent: Path, count: int) -> Path:
    folder = ProfFolder()
    for api in range(APIS):
        folder.types[ACL, 0x30001 + api] = f"aclrtCall{api}"
    folder.text_id("msprof logs an error without a dictionary")
    for number in range(APIS * THREADS):
        folder.thread = 100 + number % THREADS
        folder.span(ACL, 0x30001 + number // THREADS, 1, 1)
    (name,) = folder.streams
    words = np.resize(np.frombuffer(folder.streams[name], "<u8"), (count, 5))
    words[:, 2] = 10**6 + 5000 * np.arange(count)
    words[:, 3] = words[:, 2] + np.random.default_rng(0).integers(200, 4000, count, np.uint64)
    folder.streams[name] = bytearray(words.data)
    return folder.write(parent)


def task_capture(parent: Path, count: int) -> Path:
    """The hardest case: each task has its own launch and node record, and their ids wrap."""
    folder = ProfFolder()
    folder.model_name(10, 1, "model")
    folder.span(MODEL, LOAD, 5, 10_000 * count, 1)
    for number in range(count):
        time_ns, (wraps, task) = 1000 + 5000 * number, divmod(number, WRAP)
        ticks = time_ns // 20 + 50
        if wraps and not task:
            folder.track(time_ns - 10, 2, wraps << 16, FLIP_TASK)
            folder.flip(2, wraps, 0, ticks - 1)
        folder.launch(time_ns, 2, wraps << 16 | task, f"op_{number % OPERATORS}", "Conv2D")
        folder.task(2, task, ticks, ticks + 100 + number % 97)
    return folder.write(parent)


def counted_capture(parent: Path, count: int) -> Path:
    """As at L1 with counters: each task also has its tensors, and a reading of its pipes."""
    folder = ProfFolder()
    folder.aging = True
    folder.settings = {"ai_core_profiling_events": "0x416,0x417,0x9,0x302,0xc,0x303,0x54,0x55"}
    for number in range(count):
        time_ns, name = 1000 + 5000 * number, f"op_{number % OPERATORS}"
        ticks, (stream, task) = time_ns // 20 + 50, divmod(number, WRAP)
        tensor = struct.pack("<QI5i", folder.text_id(name), 1, 0, 2, 1, 1 + number % 50, 64)
        folder.launch(time_ns, stream, task, name, "Conv2D")
        folder.info(256, NODE, 1, time_ns + 3, tensor)
        folder.task(stream, task, ticks, ticks + 100)
        values = [number % 999, 0, 500, 5, 900, 0, 100, 5]
        folder.counters(40, stream, task, 0, 2000, values, (ticks, ticks + 99))
    return folder.write(parent)


def kernel_details(path: Path, count: int) -> Path:
    """With the columns that torch_npu writes at L1 with counters, and figures of their lengths."""
    random, numbers = np.random.default_rng(0), np.arange(count)
    kinds = numbers % OPERATORS

    def each_kind(text: str) -> Any:
        return pa.array(text.format(n, n % 20) for n in range(OPERATORS)).take(kinds)

    def thousandths(below: int) -> Any:
        return random.integers(1, below, count) / 1000

    starts = 1_736_408_883_704_643_212 + 50_000 * numbers
    columns = {
        "Step Id": numbers // OPERATORS,
        "Model ID": np.full(count, 2**32 - 1),
        "Task ID": numbers % WRAP,
        "Stream ID": np.full(count, 2),
        "Name": each_kind("aclnnOperator{1}_Kernel_{0}"),
        "Type": each_kind("Operator{1}"),
        "OP State": each_kind("dynamic"),
        "Accelerator Core": each_kind("AI_VECTOR_CORE"),
        "Start Time(us)": [f"{ns // 1000}.{ns % 1000:03}\t" for ns in starts.tolist()],
        "Duration(us)": thousandths(50_000),
        "Wait Time(us)": thousandths(50_000),
        "Block Dim": 1 + kinds % 40,
        "Mix Block Dim": np.zeros(count, int),
        "HF32 Eligible": each_kind("NO"),
    }
    for way in ("Input", "Output"):
        columns[f"{way} Shapes"] = each_kind('"32,{0},224,224"')
        columns |= {f"{way} Data Types": each_kind("FLOAT"), f"{way} Formats": each_kind("NCHW")}
    columns["Context ID"] = each_kind("N/A")
    for core, pipes in PIPES.items():
        columns["aicore_time(us)" if core == "aic" else "aiv_time(us)"] = thousandths(50_000)
        columns[f"{core}_total_cycles"] = random.integers(1, 3 * MILLION, count)
        for pipe in pipes:
            columns[f"{core}_{pipe}_time(us)"] = thousandths(50_000)
            columns[f"{core}_{pipe}_ratio"] = thousandths(1000)
        columns[f"{core}_icache_miss_rate"] = thousandths(100)
    columns["cube_utilization(%)"] = thousandths(100_000)
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path


def _sheet(folder: Path) -> Iterator[Result]:
    """Start-up is the same command on ten rows. It is taken off both sides."""
    large, small = (kernel_details(folder / f"{n}.csv", n) for n in (MILLION, 10))
    read = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"
    report = ge_prof("report", large)
    trials = {"ours": report.measure, "our start": ge_prof("report", small).measure}
    for name, path in {"theirs": large, "their start": small}.items():
        trials[name] = Command(sys.executable, "-c", read, path).measure
    os.sync()
    times = interleave(trials, 5)
    ours, theirs = times["ours"] - times["our start"], times["theirs"] - times["their start"]
    what = "`report`, a million rows of kernel_details.csv"
    yield Result(what, ours, "s", 3, "pyarrow's `read_csv`", theirs)
    yield Result("Its peak memory", report.peak, "MB", 400)


def _with_counters(folder: Path) -> Iterator[Result]:
    capture = counted_capture(folder / "counted", MILLION)
    commands = {"`report`": ge_prof("report", capture)}
    for kind in ("op-summary", "trace", "parquet"):
        commands[f"`export`, {kind}"] = ge_prof(
            "export", capture, "--format", kind, "-o", folder / kind
        )
    for name, command in commands.items():
        what = f"{name}, a million tasks with counters, in {command.measure() / 1e9:.0f} s"
        yield Result(what, command.peak, "MB", 400)


def _beside_vendor(
    ours: Command, msprof: Path, kind: str, capture: Path
) -> tuple[float, float, float]:
    """Our time around one run of theirs, their time, and their peak. It writes into its copy."""
    copy = capture.parent.with_name("vendor") / capture.name
    shutil.copytree(capture, copy)
    theirs = Command(sys.executable, msprof, "export", kind, "-dir", copy)
    before = [ours.measure() for _ in range(3)]
    their_time = theirs.measure()
    our_time = float(np.median(before + [ours.measure() for _ in range(3)]))
    pattern = "api_statistic*" if kind == "summary" else "msprof*.json"
    if not list(copy.glob(f"mindstudio_profiler_output/{pattern}")):
        raise RuntimeError("msprof exported nothing")
    logs = copy.glob("mindstudio_profiler_log/*.log")
    if not any(b"will be export by msprof_analysis.so" in log.read_bytes() for log in logs):
        raise RuntimeError("this msprof did not use its C++ library, as an installed one does")
    shutil.rmtree(copy)
    return our_time, their_time, theirs.peak


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    # As installing them does.
    for module in filter(None, [Path(analysis.__file__), options.msprof]):
        compileall.compile_dir(module.parents[1], quiet=2)
    spans = span_capture(folder / "spans", MILLION)
    report = ge_prof("report", spans)
    trace = ge_prof("export", spans, "--format", "trace", "-o", folder / "trace.json")
    if options.msprof:
        ours, theirs, peak = _beside_vendor(report, options.msprof, "summary", spans)
        yield Result(
            "`report`, a million spans", ours, "s", 1 / 30, "msprof export summary", theirs
        )
        yield Result("Its peak memory", report.peak, "MB", 1 / 4, "the same", peak)
        bare = Command(sys.executable, "-c", "import numpy, rich.table")
        least = interleave({"bare": bare.measure}, 7)["bare"]
        yield Result("Python, only importing numpy and rich", least, "s", None, "the same", theirs)
        ours, theirs, peak = _beside_vendor(trace, options.msprof, "timeline", spans)
        yield Result(
            "Trace export, a million spans", ours, "s", 1 / 30, "msprof export timeline", theirs
        )
        yield Result("Its peak memory", trace.peak, "MB", None, "the same", peak)
    else:
        yield Result("Trace export, a million spans (no --msprof given)", trace.measure(), "s")
    trials = {
        "spans": report.measure,
        "more": ge_prof("report", span_capture(folder / "more", 10 * MILLION)).measure,
    }
    os.sync()
    times = interleave(trials, 5)
    yield Result("`report`, ten million spans", times["more"], "s", 12, "a million", times["spans"])
    tasks = ge_prof("report", task_capture(folder / "tasks", MILLION))
    most = ge_prof("report", task_capture(folder / "most", 10 * MILLION))
    os.sync()
    times = interleave({"tasks": tasks.measure, "most": most.measure, "spans": report.measure}, 3)
    what = "`report`, a million device tasks"
    yield Result(what, times["tasks"], "s", None, "a million spans", times["spans"])
    what = "`report`, ten million device tasks"
    yield Result(what, times["most"], "s", 12, "a million", times["tasks"])
    yield Result("Its peak memory", most.peak, "MB", 600)
    yield from _with_counters(folder)
    yield from _sheet(folder)

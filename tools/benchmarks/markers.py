"""What a marker costs its caller, and what the writer can keep up with."""

import argparse
import ctypes
import os
import shutil
import subprocess
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import nvtx
from viztracer import VizTracer

import ge_prof
from benchmarks.measure import Result, interleave

BURST = 10_000  # fits the ring even as 256-byte records
ROUNDS = 41
RECORD_SIZE = 256
WRITE_SIZE = 1 << 20


def build_c(source: Path, folder: Path) -> ctypes.CDLL:
    library = folder / f"{source.stem}.so"
    command = [os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", f"-I{ge_prof.get_include()}"]
    subprocess.run([*command, source, ge_prof.library_path(), "-ldl", "-o", library], check=True)
    return ctypes.CDLL(str(library))


def recording(folder: Path, collector: str = "embedded") -> ge_prof.profiling:
    profiler = {"switch": "on", "output": folder / "prof", "storage_limit": "100000MB"}
    return ge_prof.profiling({"profiler": profiler}, collector=collector)


def rested(trial: Callable[[], float]) -> Callable[[], float]:
    """Lets the writer catch up first, so that each burst finds room in the ring."""

    def run() -> float:
        time.sleep(0.005)
        return trial()

    return run


def statement(code: str, **names: object) -> Callable[[], float]:
    """The caller's CPU for one run of `code`, the loop included."""
    timer = timeit.Timer(code, timer=time.thread_time_ns, globals=names)
    return rested(lambda: timer.timeit(BURST) / BURST)


def _python(folder: Path) -> Iterator[Result]:
    block = "with call('x'): pass"
    trials = {
        "ours": statement(block, call=ge_prof.range),
        "nvtx": statement(block, call=nvtx.annotate),
    }
    off = interleave(trials, ROUNDS)
    yield Result('`with range("x")`, off', off["ours"], "ns", 0.25, "nvtx.annotate", off["nvtx"])

    # Enabled, with the interpreter's hook then removed: it logs events and traces no function.
    tracer = VizTracer(verbose=0, max_stack_depth=0)

    def traced(trial: Callable[[], float]) -> Callable[[], float]:
        def run() -> float:
            tracer.start()
            tracer.pause()
            try:
                return trial()
            finally:
                tracer.resume()
                tracer.stop()

        return run

    trials = {
        "range": statement(block, call=ge_prof.range),
        "log_event": traced(statement(block, call=tracer.log_event)),
        "execute": statement("with call(1): pass", call=ge_prof.execute),
        "mark": statement("call('x')", call=ge_prof.mark),
        "log_instant": traced(statement("call('x')", call=tracer.log_instant)),
    }
    with recording(folder):
        on = interleave(trials, ROUNDS)
    if tracer.parse() < ROUNDS * BURST:
        raise RuntimeError("viztracer was not recording")
    for what, ours, peer, limit in (
        ('`with range("x")`', "range", "log_event", 0.15),
        ("`with execute(id)`", "execute", "log_event", 0.15),
        ('`mark("x")`', "mark", "log_instant", 0.25),
    ):
        yield Result(f"{what}, recording", on[ours], "ns", limit, f"viztracer's {peer}", on[peer])


def _c(folder: Path, c: ctypes.CDLL) -> Iterator[Result]:
    count, path = ctypes.c_long(BURST), ge_prof.collector_path()
    trials = {
        "clock": rested(partial(c.time_clock, count)),
        "mark": rested(partial(c.time_mark, count)),
    }
    off = interleave(trials, ROUNDS)
    yield Result("C mark, off", off["mark"], "ns", None, "clock_gettime", off["clock"])
    trials["report"] = rested(partial(c.time_report, count, os.fsencode(path)))
    with recording(folder, path):
        on = interleave(trials, ROUNDS)
    yield Result("C mark, recording", on["mark"], "ns", 3, "clock_gettime", on["clock"])
    yield Result("Hash, clock and report", on["report"], "ns", 4, "clock_gettime", on["clock"])


class FlatOut:
    """Marks as fast as C can make them, timed until the capture is closed."""

    def __init__(self, folder: Path, c: ctypes.CDLL) -> None:
        self.folder = folder / "flat_out"
        self.c = c
        self.lost = 0
        self.writer_ns: list[float] = []

    def ours(self, count: int, threads: int = 1) -> float:
        with ThreadPoolExecutor(threads) as pool, recording(self.folder):
            began, cpu = time.perf_counter_ns(), time.process_time_ns()
            callers = sum(pool.map(self.c.time_mark, [ctypes.c_long(count // threads)] * threads))
        elapsed = time.perf_counter_ns() - began
        self.writer_ns.append((time.process_time_ns() - cpu) / count - callers / threads)
        slices = [p for p in self.folder.rglob("*msproftx.slice_*") if p.suffix != ".done"]
        self.lost += count - sum(path.stat().st_size for path in slices) // RECORD_SIZE
        shutil.rmtree(self.folder)
        return elapsed

    def plain(self, count: int) -> float:
        chunk, path = os.urandom(WRITE_SIZE), self.folder.with_name("plain")
        began = time.perf_counter_ns()
        with open(path, "wb", buffering=0) as file:
            for _ in range(count * RECORD_SIZE // WRITE_SIZE):
                file.write(chunk)
        elapsed = time.perf_counter_ns() - began
        path.unlink()
        return elapsed


def _sustained(folder: Path, c: ctypes.CDLL) -> Iterator[Result]:
    flat_out = FlatOut(folder, c)
    for millions, rounds in ((1, 9), (10, 3)):
        count = millions * 10**6
        trials = {"ours": partial(flat_out.ours, count), "plain": partial(flat_out.plain, count)}
        times = interleave(trials, rounds)
        what = f"{millions} million records, sustained"
        yield Result(what, times["ours"], "ms", 1.5, "plain 1 MB writes", times["plain"])
    yield Result(
        "The writer's CPU for a record",
        sorted(flat_out.writer_ns)[len(flat_out.writer_ns) // 2],
        "ns",
    )
    yield Result("Records lost in all those runs", flat_out.lost, "", 0)
    flat_out.lost = 0
    flat_out.ours(10**6, threads=2)
    yield Result("Records lost of a million, from two threads", flat_out.lost, "", 0)


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    c = build_c(Path(__file__).with_name("hot_path.c"), folder)
    c.time_clock.restype = c.time_mark.restype = c.time_report.restype = ctypes.c_double
    yield from _python(folder)
    yield from _c(folder, c)
    yield from _sustained(folder, c)

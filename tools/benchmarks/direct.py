"""What the direct collector costs, busy and idle, over the tests' stand-in machine."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Result, run_python
from ge_prof.analysis import read

TESTS = Path(__file__).resolve().parents[2] / "tests"
TASKS = 500_000  # each has a start and an end record
IDLE_SECONDS = 5
SET_UP = f"""
import json, logging, os, sys, time, ge_prof
sys.path.insert(0, {str(TESTS)!r})
from standins import machine as standin
def status(key):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(key))
machine = standin.Machine(standin.build("machine"), largest_piece=2**18)
machine.open_device(0, True)
config = {{"profiler": {{"switch": "on", "output": OUTPUT}}}}
"""
BUSY = f"""
memory, threads = status("VmRSS"), status("Threads")
ge_prof.init(config, collector="direct")
began = time.perf_counter_ns()
machine.run_tasks(0, {TASKS}, True)
threads = status("Threads") - threads
ge_prof.deinit()
print(time.perf_counter_ns() - began, (status("VmHWM") - memory) * 1024, threads)
"""
IDLE = f"""
ge_prof.init(config, collector=COLLECTOR)
time.sleep(0.5)
calls, began = machine.polls_and_reads(), time.process_time_ns()
time.sleep({IDLE_SECONDS})
print(time.process_time_ns() - began, machine.polls_and_reads() - calls)
"""


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    runs = [run_python(f"OUTPUT = 'busy{n}'" + SET_UP + BUSY, folder) for n in range(5)]
    times, memories, threads = (sorted(column) for column in zip(*runs))
    kept = sum(len(read(folder / f"busy{n}").tasks) for n in range(len(runs)))
    yield Result("A million device records and their launches", times[len(runs) // 2], "ms")
    yield Result("Tasks lost, in five such runs", TASKS * len(runs) - kept, "", 0)
    yield Result("Peak resident memory that it adds", memories[-1], "MB", 16)
    yield Result("Threads that it adds", threads[-1], "", 2)
    (cpu, calls), (peer, _) = (
        run_python(f"OUTPUT, COLLECTOR = 'idle', {name!r}" + SET_UP + IDLE, folder)
        for name in ("direct", "embedded")
    )
    yield Result("Polls and reads a second, idle", calls / IDLE_SECONDS, "", 5)
    yield Result(
        "CPU a second, idle", cpu / IDLE_SECONDS, "µs", None, "embedded", peer / IDLE_SECONDS
    )

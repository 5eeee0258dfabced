"""What sampling costs: with nothing overdue, with a crowd overdue, and to one request."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Result, interleave, run_python
from benchmarks.monitor import TRAFFIC, bytes_for_a_request

ROUNDS = 21
PRELUDE = """
import asyncio, glob, threading, time, ge_prof
def ours():
    "The CPU time of our threads that are alive, and whether one takes stacks."
    names = {task: open(task + "/comm").read() for task in glob.glob("/proc/self/task/*")}
    tasks = [task for task, name in names.items() if name.startswith("ge_prof")]
    return sum(int(open(task + "/schedstat").read().split()[0]) for task in tasks), len(tasks) - 1
def share_over(seconds):
    before = ours()[0]
    time.sleep(seconds)
    return (ours()[0] - before) / seconds / 1e7
ge_prof.init({"profiler": {"switch": "off", "output": "crowd"}}, monitor=True)
"""
STEADY = """
def serve():
    while True:
        with ge_prof.request("GET /"):
            time.sleep(0.001)
threading.Thread(target=serve, daemon=True).start()
print(share_over(5), ours()[1])
"""
TASKS = """
async def handle():
    with ge_prof.request("GET /"):
        await asyncio.wait_for(asyncio.gather(asyncio.sleep(12)), 20)
async def serve():
    await asyncio.gather(*(handle() for _ in range(1000)))
threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
print(share_over(10))
"""
QUEUED = """
async def handle(gate):
    with ge_prof.request("GET /"):
        await asyncio.wait_for(gate.acquire(), 20)
async def serve():
    gate = asyncio.Semaphore(0)
    await asyncio.gather(*(handle(gate) for _ in range(1000)))
threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
print(share_over(10))
"""
THREADS = """
def handle(lock=threading.Lock()):
    with ge_prof.request("GET /"), lock:
        time.sleep(12)
for _ in range(1000):
    threading.Thread(target=handle, daemon=True).start()
print(share_over(10))
"""
# For each profiler that it is told of, it serves one request of about a second, ten frames deep.
WORKER = """
import contextlib, sys, time, ge_prof, pyinstrument
def work(depth):
    return work(depth - 1) if depth else sum([number % 7 for number in range(20_000)])
config = {"profiler": {"switch": "off", "output": "one"}}
for name in map(str.strip, sys.stdin):
    ge_prof.init(config, monitor=True, stacks=name == "ours")
    profile = {"pyinstrument": pyinstrument.Profiler}.get(name, contextlib.nullcontext)
    for _ in range(5):
        with ge_prof.request("GET /"):
            pass
    profiler = profile(0.01)
    began = time.perf_counter_ns()
    with ge_prof.request("GET /"), profiler:
        for _ in range(1000):
            work(10)
    took = time.perf_counter_ns() - began
    ge_prof.deinit()
    print(took, flush=True)
"""


def _serve_one(worker: "subprocess.Popen[str]", name: str, folder: Path) -> float:
    assert worker.stdin and worker.stdout
    spy = None
    if name == "py-spy":
        command = [str(Path(sys.executable).with_name("py-spy")), "record", "--rate=100"]
        command += [f"--pid={worker.pid}", "--format=raw", f"--output={folder}/spied"]
        spy = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert spy.stdout and b"Sampling" in spy.stdout.readline()
    print(name, file=worker.stdin, flush=True)
    took = float(worker.stdout.readline())
    if spy:
        spy.terminate()
        spy.communicate()
    return took


def _one_request(folder: Path) -> Iterator[Result]:
    names = {"ours": "sampled", "again": "unsampled again"}
    names |= {"pyinstrument": "under pyinstrument at 100 Hz", "py-spy": "under py-spy at 100 Hz"}
    command, pipe = [sys.executable, "-c", WORKER], subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True) as worker:
        trials = {name: partial(_serve_one, worker, name, folder) for name in ("alone", *names)}
        times = interleave(trials, ROUNDS)
    for name, words in names.items():
        goal = 1.02 if name == "ours" else None
        yield Result(
            f"A request that computes, {words}",
            times[name],
            "ms",
            goal,
            "unsampled",
            times["alone"],
        )


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    share, takers = run_python(PRELUDE + STEADY, folder)
    yield Result("Nothing overdue: threads that take stacks", takers, "", 0)
    yield Result("Nothing overdue: percent of a core", share, "")
    crowds = {"tasks": TASKS, "tasks on a semaphore": QUEUED, "threads on a lock": THREADS}
    for what, program in crowds.items():
        (share,) = run_python(PRELUDE + program, folder)
        yield Result(f"1,000 {what} overdue: percent of a core", share, "", 3)
    yield from _one_request(folder)
    run_python(TRAFFIC.replace("SLOW = 0", "SLOW = 0.01"), folder)
    yield Result("Bytes stored for a request, with 1% slow", bytes_for_a_request(folder), "", 0.2)

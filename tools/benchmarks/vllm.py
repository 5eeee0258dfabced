"""What the hooks add to a step of vLLM's engine, around a scheduler that does nothing."""

import argparse
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace as Record
from typing import Any

from benchmarks.measure import Result, interleave
from benchmarks.monitor import monitoring
from ge_prof.hooks._servers.vllm_engine import _init_engine

STEPS, MANY = 2000, 256


class Scheduler:
    def __init__(self, count: int) -> None:
        tokens = {f"chatcmpl-{number:032x}-{number:08x}": 1 for number in range(count)}
        self._step = Record(num_scheduled_tokens=tokens, total_num_scheduled_tokens=count)

    def schedule(self) -> object:
        return self._step

    def update_from_output(self, step: object, output: object) -> None:
        pass


def _hooked(count: int) -> Any:
    engine = Record(scheduler=Scheduler(count), vllm_config=Record(model_config=Record(model="m")))
    _init_engine(id)(engine)
    return engine.scheduler


def _step_ns(scheduler: Any) -> float:
    began = time.thread_time_ns()
    for _ in range(STEPS):
        scheduler.update_from_output(scheduler.schedule(), None)
    return (time.thread_time_ns() - began) / STEPS


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    with monitoring(folder):
        schedulers = {"plain": Scheduler(1), "one": _hooked(1), "many": _hooked(1 + MANY)}
        ns = interleave({name: partial(_step_ns, x) for name, x in schedulers.items()}, 15)
    yield Result("What the hooks add to a step", ns["one"] - ns["plain"], "µs", 5)
    yield Result("And for each request in it", (ns["many"] - ns["one"]) / MANY, "µs", 0.5)

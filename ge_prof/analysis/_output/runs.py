"""What `diff` compares: each measure of each model, once for each process."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ge_prof.analysis._columns.groups import Tally
from ge_prof.analysis._columns.table import Entry, Table, Text, extend, text
from ge_prof.analysis._decode.operators import COLLECTIVE
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.device_totals import DeviceTotals
from ge_prof.analysis._output.devices import Devices, working
from ge_prof.analysis._output.executions import Failures
from ge_prof.analysis._output.op_types import AI_CPU
from ge_prof.analysis._output.served import add_series, series_of
from ge_prof.analysis._output.whole_runs import WholeRuns
from ge_prof.analysis._profile import Profile, reader_of
from ge_prof.analysis._store import abi

NO_MODEL = "(no model)"
LOAD, OPERATORS = "load", "operator time"


class Sample(NamedTuple):
    ns: int
    count_behind: int
    tail_ns: int = 0  # of a p50, the same run's p99
    is_launch_only: bool = False


def _name(entry: Entry) -> str:
    name = entry.get("model") or entry.get("model_id")
    return NO_MODEL if name is None else str(name)


def _with_places(operators: Table) -> Table:
    """One name may be both a task on the AI CPU and one on a core."""
    on_cpu = text(operators, "task_type").where(lambda engine: engine == AI_CPU)
    return extend(operators, place=Text(on_cpu.astype(np.int32), ["", " (AI CPU)"]))


def _tallied(
    profile: Profile, progress: Callable[[float], object], runs: WholeRuns, totals: DeviceTotals
) -> dict[str, list[Entry]]:
    reader, keys = reader_of(profile), {"model": "model", "process": "process"}
    executions, tasks = Tally(keys), Tally(keys | {"name": "op_name", "place": "place"})
    failures, devices = Failures(*keys), Devices(reader)
    for capture in reader.captures(progress):
        for batch in reader.of_capture("executions", capture):
            if batch["failed"][0]:
                failures.add(batch)
            else:
                executions.add(executions.group(batch))
        for work in devices.work(capture):
            if len(operators := work[work["role"] <= COLLECTIVE]):
                tasks.add(tasks.group(_with_places(operators)))
                runs.add(operators)
                totals.add(operators)
    totals.devices = working(devices.sections())
    for (model, _), count in runs.counts.items():
        totals.runs[model] += count
    return {"executions": failures.merged(executions.entries()), "tasks": tasks.entries()}


def _served(sources: Sources) -> Iterator[Entry]:
    """The monitor keeps no error's message."""
    items = (
        ((*key, monitor.process), series)
        for monitor in sources.monitors
        for key, series in series_of(sources, monitor, sources.selection.window)
    )
    for (kind, name, process), one in add_series(items, sources.warn).items():
        whose = {"kind": kind, "model": name, "process": process}
        timing = {"is_to_wait": one.timed & abi.TIMED_TO_WAIT}
        timing["is_launch_only"] = one.timed and not timing["is_to_wait"]
        if one.timed:
            how = "to its wait, with whatever came before that"
            how = "by its launch alone, since no wait was seen" if timing["is_launch_only"] else how
            sources.warn(f"{name} is asynchronous, and is timed {how}")
        yield whose | one.figures() | timing | {"error": "see ge-prof slow"}


class Runs:
    """No measure grows with a capture's length. Keys are a model, and a measure or operator."""

    def __init__(self, profile: Profile, progress: Callable[[float], object] = float) -> None:
        self.identities = reader_of(profile).sources.identities
        self.samples: dict[tuple[str, str], list[Sample]] = defaultdict(list)
        self.operators: dict[tuple[str, str], list[Sample]] = defaultdict(list)
        self.models: set[str] = set()
        self.load_errors: dict[str, str] = {}
        self.errors: dict[str, str] = {}
        self.executed: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()
        self.loads: Counter[str] = Counter()
        self.failed_loads: Counter[str] = Counter()
        self.totals = DeviceTotals()
        entries = _tallied(profile, progress, runs := WholeRuns("model", "process"), self.totals)
        self._take_loads(list(reader_of(profile).of_journals["loads"]))
        served = list(_served(reader_of(profile).sources))
        self._take_executions([x for x in served if x["kind"] == "request"], "request")
        # Of a process's captures and its monitor, whichever saw more runs speaks for a model.
        # But a capture has only the launch of an asynchronous one.
        both = [x for x in served if x["kind"] != "request"] + entries["executions"]
        both.sort(key=lambda x: (x.get("is_to_wait", 0), x["count"]))
        best = {(_name(x), x["process"]): x for x in both}
        self._take_executions(list(best.values()), "execution")
        self._take_operators(entries["tasks"], runs)

    def _take_loads(self, loads: list[Entry]) -> None:
        timed = defaultdict(list)
        for load in loads:
            self.models.add(model := _name(load))
            self.loads[model] += 1
            if load["result"] != "ok":
                self.failed_loads[model] += 1
                self.load_errors[model] = load["cause"] or load["error"] or load["result"]
            elif load["duration_ns"]:
                timed[model, load["process"]].append(load["duration_ns"])
        for (model, _), times in timed.items():
            self.samples[model, LOAD].append(Sample(round(statistics.median(times)), len(times)))

    def _take_executions(self, entries: list[Entry], kind: str) -> None:
        for entry in entries:
            self.models.add(model := _name(entry))
            self.executed[model] += entry["count"]
            self.failed[model] += entry["failed"]
            if entry["failed"]:
                self.errors.setdefault(model, entry["error"])
            if successes := entry["count"] - entry["failed"]:
                p99 = Sample(entry["p99_ns"], successes, 0, bool(entry.get("is_launch_only")))
                p50 = p99._replace(ns=entry["p50_ns"], tail_ns=p99.ns)
                self.samples[model, f"{kind} p50"].append(p50)
                self.samples[model, f"{kind} p99"].append(p99)

    def _take_operators(self, operators: list[Entry], runs: WholeRuns) -> None:
        on_cores = {(_name(op), op["name"]) for op in operators if not op["place"]}
        for op in operators:
            self.models.add(model := _name(op))
            mean = op["total_ns"] // op["count"]
            name = op["name"] + op["place"] * ((model, op["name"]) in on_cores)
            self.operators[model, name].append(Sample(mean, op["count"]))
        for key, count in runs.counts.items():
            if mean := runs.mean_ns(*key):
                self.samples[key[0] or NO_MODEL, OPERATORS].append(Sample(mean, count))

    def rename(self, labels: dict[str, str]) -> None:
        for measures in (self.samples, self.operators):
            for model, measure in [key for key in measures if key[0] in labels]:
                measures[labels[model], measure] = measures.pop((model, measure))
        by_model: list[dict[str, Any]] = [self.load_errors, self.errors, self.executed, self.failed]
        for values in (*by_model, self.loads, self.failed_loads):
            for model in labels.keys() & values.keys():
                values[labels[model]] = values.pop(model)
        self.models = {labels.get(model, model) for model in self.models}

"""The figures of `ge-prof report`, as plain data. See schemas/report.json."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ge_prof.analysis._columns.groups import MAX_GROUPS, OTHER, Grouped, Tally
from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Entry, Table, extend, stored, text
from ge_prof.analysis._decode.cores import COLUMNS as COUNTERS
from ge_prof.analysis._decode.operators import COLLECTIVE, STEPS_WRAPPER, WRAPPER
from ge_prof.analysis._output.acl_errors import acl_errors
from ge_prof.analysis._output.compiled import Compiled
from ge_prof.analysis._output.devices import Devices
from ge_prof.analysis._output.executions import Failures, FirstRuns
from ge_prof.analysis._output.memory import memory_sections
from ge_prof.analysis._output.op_types import by_type
from ge_prof.analysis._output.pipes import Pipes, Sums, pipe_sums
from ge_prof.analysis._output.served import running, served, times_of
from ge_prof.analysis._output.shifts import shifts
from ge_prof.analysis._output.start_ups import other_steps, start_ups
from ge_prof.analysis._output.whole_runs import WholeRuns
from ge_prof.analysis._profile import Profile, reader_of
from ge_prof.analysis._store.window import ALWAYS
from ge_prof.analysis._tables.spans import OTHERS

VERSION = 1
SECTIONS: tuple[str, ...] = (
    "loads",
    "device_opens",
    "executions",
    "markers",
    "apis",
    "ops",
    "tasks",
    "models",
)
SECTIONS += ("served", "running", "unfinished_tasks", "acl_errors", "memory_growth")
SAME_START_NS = 10**9
FEW_TEXTS = 100_000
REPEATS = {("model", "ModelLoad"), ("model", "ModelExecute")}
NOTHING = "profiling was on, but no model was loaded and nothing was recorded"
NO_TYPES = (
    'operators have no type at L0, and some here have none; set "task_time" to "l1" for it, '
    "or report where the model's file still is"
)
NO_NAMES = (
    "no device task could be tied to an operator, as the host's launch records are missing; "
    "start the capture before the model is loaded"
)
NO_KERNELS = "no kernel was launched while this was recorded, so there are no operators"

Summary = dict[str, Any]


class _Replays:
    """Each later capture repeats a load, at a start that differs only by its clock's anchor."""

    def __init__(self) -> None:
        self._starts: dict[object, int] = {}

    def leave_out(self, spans: Table) -> Table:
        rows = np.flatnonzero(text(spans, "name").where(lambda name: name == "ModelLoad"))
        if not len(rows):
            return spans
        loads, kept = spans[rows], np.ones(len(spans), bool)
        keys = zip(*(loads[name].tolist() for name in ("host", "thread", "subject", "duration_ns")))
        for row, key, start in zip(rows.tolist(), keys, loads["start_ns"].tolist()):
            earlier = self._starts.get(key)
            kept[row] = earlier is None or abs(start - earlier) >= SAME_START_NS or key[3] == 0
            self._starts[key] = start
        rest: Table = spans[kept]
        return rest


def _models(ops: list[Entry], runs: list[Entry]) -> list[Entry]:
    """Device time for each model: the sum of its operators, and its runs from start to end."""
    blank = {
        "tasks": 0,
        "total_ns": 0,
        "iterations": 0,
        "p50_ns": None,
        "p99_ns": None,
        "max_ns": None,
    }
    models = {entry["model"]: {"model": entry["model"]} | blank for entry in (*ops, *runs)}
    for op in ops:
        models[op["model"]]["tasks"] += op["count"]
        models[op["model"]]["total_ns"] += op["total_ns"]
    for run in runs:
        spread = {key: run[key] for key in ("p50_ns", "p99_ns", "max_ns")}
        models[run["model"]] |= {"iterations": run["count"]} | spread
    return sorted(models.values(), key=lambda model: -model["total_ns"])


def has_data(summary: Summary) -> bool:
    return any(summary[section] for section in SECTIONS)


class Figures:
    """Reads each table once. A brief summary is for those who show only the top of each list: its
    APIs leave out loads and executions, and past FEW_TEXTS markers the rest share one entry."""

    def __init__(
        self,
        profile: Profile,
        progress: Callable[[float], object] = float,
        is_brief: bool = False,
    ) -> None:
        self._is_brief, most_texts = is_brief, FEW_TEXTS if is_brief else MAX_GROUPS
        self._profile, self._reader = profile, reader_of(profile)
        self.sources = self._reader.sources
        marker_keys = {"domain": "domain", "name": "name"}
        self.tallies = {
            "executions": Tally({"model": "model"}),
            "markers": Tally(marker_keys, most_texts),
            "halves": Tally(marker_keys, most_texts),
            "apis": Tally({"level": "level", "name": "name"}),
            "ops": Tally(
                {"model": "model", "name": "op_name", "type": "op_type", "engine": "task_type"}
            ),
            "tasks": Tally({"type": "task_type"}),
            "iterations": Tally({"model": "model"}),
        }
        self._times: list[int] = []
        for table in self._reader.of_journals.values():
            self._times += self._span_of(table)
        self._rows = {name: list(table) for name, table in self._reader.of_journals.items()}
        self._failures = Failures("model")
        first_runs = FirstRuns(self._reader.sources, self._rows["loads"])
        self.devices, self._pipes = Devices(self._reader), Pipes()
        self._runs, self._compiled = WholeRuns("model"), Compiled()
        for groups, times, executions, pipes in ahead(self._group, self._batches(progress)):
            self._pipes.add(pipes)
            if executions:
                (self._failures if executions["failed"][0] else first_runs).add(executions)
            self._times = [pick(self._times + times) for pick in (min, max)]
            for name, grouped in groups.items():
                self.tallies[name].add(grouped)
        first_runs.fill_in()
        self.summary = self._summary(most_texts)

    def _batches(self, progress: Callable[[float], object]) -> Iterator[tuple[str, Table]]:
        replays = _Replays()
        for capture in self._reader.captures(progress):
            of = partial(self._reader.of_capture, capture=capture)
            for name in ("executions", "markers", "iterations"):
                yield from ((name, batch) for batch in of(name))
            for batch in self.devices.work(capture):
                self._runs.add(batch)
                self._compiled.add(capture, batch)
                yield "tasks", batch
            for batch in of(OTHERS if self._is_brief else "spans"):
                if len(batch := replays.leave_out(batch)):
                    self.devices.name_calls(batch)
                    yield "spans", batch

    @staticmethod
    def _span_of(table: Table) -> list[int]:
        starts, durations = table["start_ns"], np.maximum(table["duration_ns"], 0)
        return [int(starts.min()), int((starts + durations).max())] if len(table) else []

    def _group(
        self, item: tuple[str, Table]
    ) -> tuple[dict[str, Grouped], list[int], Table | None, Sums]:
        name, table = item
        parts = {name: table}
        if name == "spans":  # as in the vendor's statistics
            parts = {"apis": table[~table["from_events"]]}
        elif name == "executions" and table["failed"][0]:  # failures have batches of their own
            parts = {}
        elif name == "tasks":
            wanted = (
                "model",
                "op_name",
                "op_type",
                "task_type",
                "duration_ns",
                "idle_cores_ns",
                *COUNTERS,
            )
            narrow = Table({column: stored(table, column) for column in wanted})
            parts = {
                "tasks": narrow[~np.isin(table["role"], (COLLECTIVE, WRAPPER, STEPS_WRAPPER))],
                "ops": narrow[table["role"] <= COLLECTIVE],
            }
        elif name == "markers" and table["device"].max() >= 0:
            halves = table[table["device_duration_ns"] >= 0]
            parts["halves"] = extend(halves, duration_ns=halves["device_duration_ns"])
        groups = {key: self.tallies[key].group(part) for key, part in parts.items()}
        pipes = pipe_sums(parts["ops"], groups["ops"]) if name == "tasks" else Sums({}, {})
        return groups, self._span_of(table), table if name == "executions" else None, pipes

    def _add_monitors(self, summary: Summary) -> None:
        sources = self._reader.sources
        summary |= {"served": served(sources), "running": running(sources)}
        summary |= {"acl_errors": acl_errors(sources)} | memory_sections(sources)
        if summary["served"] or summary["running"] or summary["acl_errors"]:
            self._times += times_of(sources)
        usual = {x["name"]: x for x in summary["served"] if x["kind"] == "execution"}
        for load in summary["loads"]:
            if load["first_run_ns"] and not load["later_p50_ns"] and load["model"] in usual:
                own = usual[load["model"]]
                load["later_p50_ns"] = own["p50_ns"] if own["count"] > 2 else None

    def _summary(self, most_texts: int) -> Summary:
        entries = {name: tally.entries() for name, tally in self.tallies.items()}
        halves = {(half["domain"], half["name"]): half for half in entries.pop("halves")}
        for entry in entries["markers"]:
            half = halves.get((entry["domain"], entry["name"]), {})
            entry |= {"device_count": half.get("count", 0), "device_total_ns": half.get("total_ns")}
        runs = entries.pop("iterations")
        if self._is_brief:
            entries["apis"] = [x for x in entries["apis"] if (x["level"], x["name"]) not in REPEATS]
        summary: Summary = {"version": VERSION}
        entries["executions"] = self._failures.merged(entries["executions"])
        for name, rows in self._rows.items():
            summary[name] = [{k: v for k, v in row.items() if k != "capture"} for row in rows]
        is_whole = not self.sources.selection.models and self.sources.selection.window == ALWAYS
        steps = summary["loads"], summary["device_opens"], other_steps(self.sources.journals)
        summary["start_ups"] = start_ups(*steps) * is_whole
        entries["ops"] = [op | self._pipes.of(op) | self._compiled.of(op) for op in entries["ops"]]
        entries["op_types"] = by_type(entries["ops"], "total_ns", "count")
        summary |= entries | {"models": _models(entries["ops"], runs)} | self.devices.sections()
        for model in summary["models"]:
            model["run_operators_ns"] = self._runs.mean_ns(model["model"])
        self._add_monitors(summary)
        summary["first_ns"] = min(self._times, default=None)
        summary["last_ns"] = max(self._times, default=None)
        summary["shifts"] = shifts(self.sources, summary)
        summary |= {
            "dropped": self._profile.dropped,
            "warnings": (warnings := self._profile.warnings + self.devices.warnings),
        }
        if self.tallies["markers"].overflowed:
            warnings.append(f"markers past the first {most_texts:,} texts are counted as {OTHER}")
        is_raw = not all(capture.export for capture in self.sources.captures)
        if is_raw and any(op["type"] is None for op in summary["ops"]):
            warnings.append(NO_TYPES)
        if summary["tasks"] and not summary["ops"]:
            has_kernels = any(timeline.has_kernels for _, timeline in self.devices.timelines)
            warnings.append(NO_NAMES if has_kernels else NO_KERNELS)
        if not has_data(summary):
            summary["warnings"] = why_empty(self._profile)
        return summary


def why_empty(profile: Profile) -> list[str]:
    chosen = reader_of(profile).sources.why_empty()
    return [chosen, *profile.warnings] if chosen else profile.warnings or [NOTHING]


def summarise(profile: Profile) -> Summary:
    return Figures(profile).summary

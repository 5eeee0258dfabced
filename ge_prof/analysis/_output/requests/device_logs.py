"""The device's tasks around some moments, from whichever captures have them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from ge_prof.analysis._columns.table import Array, Entry, Table, concat, stored, text
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.operators import KERNEL, UNFINISHED
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._decode.unfinished import ENDED
from ge_prof.analysis._decode.work import work_of
from ge_prof.analysis._output.op_types import AI_CPU
from ge_prof.analysis._store.monitor.files import MonitorFiles
from ge_prof.analysis._store.window import LATEST, Window
from ge_prof.analysis._tables import executions

AROUND_NS, LONGEST_NS = 3 * 10**9, 30 * 10**9
OPENING_NS = 2 * 10**8  # from a capture's start until its channels surely run
LONGEST_WHEN_SLOW_NS = 4 * 10**9  # past that, the program has taken such a capture over
MOST_LOGS, MOST_LENDERS, LEAST_FOR_USUAL = 12, 2, 2
COLUMNS = (
    "device stream task context model model_id op_name op_type kernel_name task_type duration_ns"
)
COLUMNS += " thread time in_load whole_run fate"


def slow_captures(sources: Sources) -> list[Entry]:
    """Those that workers took by themselves."""
    keys = ("kind", "name", "folder", "usual_ns", "late_ns", "count", "late")
    return [
        {"host": journal.host, "pid": journal.pid, "start_ns": event["time_ns"]}
        | {key: event.get(key) for key in keys}
        for journal in sources.journals
        for event in journal.events
        if event["event"] == "slow_capture" and sources.selection.window.holds(event["time_ns"])
    ]


def _was_taken_when_slow(capture: Capture) -> bool:
    events = capture.journal.events if capture.journal else ()
    since_ns, until_ns = _extent(capture)
    return not LONGEST_WHEN_SLOW_NS < until_ns - since_ns < LATEST - since_ns and any(
        x["event"] == "slow_capture" and Path(str(x.get("folder"))).name == capture.path.name
        for x in events
    )


def _extent(capture: Capture) -> tuple[int, int]:
    """On the raw clock."""
    times = [anchor.raw_ns for anchor in capture.host.folder.anchors]
    return (times[0], times[1] if times[1:] else LATEST) if times else (LATEST, LATEST)


class DeviceLog:
    """Of one capture, within a window of the raw clock. Its other times are the capture's."""

    def __init__(self, capture: Capture, since_ns: int, until_ns: int) -> None:
        self.to_wall, self.raw = capture.host.folder.to_wall, (since_ns, until_ns)
        self.capture = capture.again(Window(self.to_wall(since_ns), self.to_wall(until_ns)))

    def _batches(self) -> Iterator[Table]:
        for device in self.capture.devices:
            for batch in work_of(self.capture, device, with_unfinished=True):
                batch = batch[(batch["role"] <= KERNEL) | (batch["role"] == UNFINISHED)]
                starts = device.align(batch["start_ns"])
                columns = {name: stored(batch, name) for name in COLUMNS.split()}
                yield Table(columns | {"start_ns": starts, "end_ns": starts + batch["duration_ns"]})

    @cached_property
    def tasks(self) -> Table | None:
        """Its kernels, in order of start."""
        batches = list(filter(len, self._batches()))
        tasks = concat(batches) if batches else None
        return tasks and tasks[np.argsort(tasks["start_ns"], kind="stable")]

    @cached_property
    def model_ids(self) -> Array:
        return np.unique(self.tasks["model_id"] if self.tasks is not None else [])

    @cached_property
    def executions(self) -> list[Table]:
        return list(executions.TABLE.batches(self.capture))

    def is_whole(self, since_ns: int, until_ns: int) -> bool:
        """Whether no task of that time is missing, or is yet to be logged."""
        opened_ns, closed_ns = _extent(self.capture)
        starts = () if self.tasks is None else self.tasks["start_ns"]
        has_begun = since_ns > self.to_wall(opened_ns) + OPENING_NS or any(
            x < since_ns for x in starts[:1]
        )
        has_ended = self.capture.is_closed and until_ns <= self.to_wall(closed_ns)
        has_gone_on = any(x > until_ns for x in starts[-1:])
        return (
            has_begun and (has_ended or has_gone_on) and not self.capture.lacks(since_ns, until_ns)
        )

    def while_loaded(self, model_id: int, at_ns: int) -> Window:
        """Ids and names are used again, as in a hot swap."""
        loads = self.capture.journal.loads.values() if self.capture.journal else ()
        starts = [x["start_ns"] for x in loads if x.get("model_id") == model_id and "start_ns" in x]
        return Window(
            max((x for x in starts if x <= at_ns), default=0),
            min((x for x in starts if x > at_ns), default=LATEST),
        )

    def times_by_operator(
        self, model: str | None, but: Window, load: tuple[int, Window] | None
    ) -> dict[tuple[str, bool], int]:
        """The median of each, on the AI CPU or not, without the tasks that began in that window.
        In the process that is being explained, only one `load` counts: its id, and when that was
        its."""
        if self.tasks is None:
            return {}
        tasks = self.tasks[text(self.tasks, "model").where(lambda name: name == model)]
        if load:
            tasks = tasks[(tasks["model_id"] == load[0]) & load[1].holds(tasks["start_ns"])]
        tasks = tasks[(tasks["fate"] == ENDED) & ~but.holds(tasks["start_ns"])]
        names = text(tasks, "op_name")
        keys = 2 * names.codes + text(tasks, "task_type").where(lambda engine: engine == AI_CPU)
        order = np.lexsort([tasks["duration_ns"], keys])
        keys, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        medians = tasks["duration_ns"][order[firsts + (counts - 1) // 2]]
        return {
            (str(names.labels[key // 2]), bool(key % 2)): ns
            for key, ns, count in zip(keys.tolist(), medians.tolist(), counts.tolist())
            if count >= LEAST_FOR_USUAL
        }


class DeviceLogs:
    """It reads only so many, so ask for the most wanted first; or if it `is_thorough`, in order of
    time, and it then only holds so many."""

    def __init__(self, sources: Sources, is_thorough: bool) -> None:
        self._is_thorough = is_thorough
        self._captures = [
            capture for capture in sources.with_histories if not capture.export and capture.devices
        ]
        self._logs: list[DeviceLog] = []
        self._lent: dict[Path, DeviceLog] = {}
        self.left_out = 0

    def around(self, monitor: MonitorFiles, since_ns: int, until_ns: int) -> DeviceLog | None:
        """Of the capture that was open at the first of those times, which are on the raw clock."""
        own = (x for x in self._captures if x.process == monitor.process)
        capture = next((x for x in own if _extent(x)[0] <= since_ns < _extent(x)[1]), None)
        if capture is None:
            return None
        until_ns = min(until_ns, since_ns + LONGEST_NS)
        for log in (x for x in self._logs if x.capture.path == capture.path):
            if capture.is_history or (log.raw[0] <= since_ns and until_ns <= log.raw[1]):
                return log
        if len(self._logs) == MOST_LOGS and self._is_thorough:
            self._logs.pop(0)
            self._lent.clear()
        if len(self._logs) == MOST_LOGS:
            self.left_out += 1
            return None
        self._logs.append(DeviceLog(capture, max(since_ns - AROUND_NS, 0), until_ns + AROUND_NS))
        return self._logs[-1]

    def to_compare_with(self, log: DeviceLog) -> Iterator[DeviceLog]:
        """That one, and then the first seconds of the latest before it.

        None was taken because work was slow."""
        if not _was_taken_when_slow(log.capture):
            yield log
        began_ns = log.capture.host.folder.start_ns
        earlier = [
            x
            for x in self._captures
            if x.host.folder.start_ns < began_ns and not _was_taken_when_slow(x)
        ]
        for capture in sorted(earlier, key=lambda x: -x.host.folder.start_ns)[:MOST_LENDERS]:
            if capture.path not in self._lent and (since_ns := _extent(capture)[0]) < LATEST:
                self._lent[capture.path] = DeviceLog(capture, since_ns, since_ns + LONGEST_NS // 3)
            yield from filter(None, [self._lent.get(capture.path)])

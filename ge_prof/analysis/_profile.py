"""Many captures and journals as one set of tables."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from ge_prof.analysis._columns.table import Table, concat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.launches import Launches
from ge_prof.analysis._store.find import find
from ge_prof.analysis._store.folder import Folder
from ge_prof.analysis._store.journal import read_journals
from ge_prof.analysis._tables.biu import biu_table
from ge_prof.analysis._tables.counters import counters_table
from ge_prof.analysis._tables.iterations import iterations_table
from ge_prof.analysis._tables.loads import device_opens_table, loads_table
from ge_prof.analysis._tables.markers import markers_table
from ge_prof.analysis._tables.spans import executions_table, spans_table
from ge_prof.analysis._tables.tasks import tasks_table
from ge_prof.analysis._tables.tensors import tensors_table

TABLES = (
    "loads",
    "device_opens",
    "executions",
    "markers",
    "spans",
    "tasks",
    "iterations",
    "tensors",
    "counters",
    "biu",
)
NOWHERE = Path(os.devnull)  # decoding it gives a table its columns and no rows


class Profile:
    """What `read` returns. Each table is decoded when it is first used.

    docs/analysis.md lists the columns. Times are integer nanoseconds since the Unix epoch.
    """

    def __init__(self, *paths: str | os.PathLike[str]) -> None:
        found = find(paths)
        self._warnings = found.warnings
        self._journals = read_journals(found.journals, self._warnings)
        neighbours = read_journals(found.neighbours, [])
        self._captures = [Capture(path, self._warnings) for path in found.captures]
        for capture in self._captures:
            capture.adopt(self._journals + neighbours)
        adopted = {id(capture.journal) for capture in self._captures}
        self._journals += [journal for journal in neighbours if id(journal) in adopted]
        self._settle_clocks()
        self._warnings += [
            f"process {journal.pid}: {journal.dropped} journal events or records were dropped"
            for journal in self._journals
            if journal.dropped
        ]
        originals: dict[tuple[str, str | None], Path] = {}
        for capture in self._captures:
            first = originals.setdefault((capture.path.name, capture.hostname), capture.path)
            if first != capture.path and capture.path.name.startswith("PROF_"):
                self._warnings.append(f"{capture.path} may be a copy of {first}; both are counted")
        if not self._captures and not self._journals:
            self._warnings.append(
                f"no capture (PROF_*) or journal in {', '.join(map(str, paths))}; "
                'give the folder that the config names as "output"'
            )

    def _settle_clocks(self) -> None:
        of_journal = defaultdict(list)
        for capture in self._captures:
            of_journal[id(capture.journal)].append(capture)
        for journal in self._journals:
            captures = of_journal[id(journal)]
            steps = journal.settle_clock([a for c in captures for a in c.host.folder.anchors()])
            for capture in captures:
                capture.settle_clock(steps)
            if total := steps.since(0):
                self._warnings.append(
                    f"process {journal.pid}: the wall clock stepped by {total / 1e9:+,.1f} s; "
                    "earlier times are shown on the clock as it was afterwards"
                )

    @property
    def warnings(self) -> list[str]:
        """What could not be read, as far as the tables have been decoded."""
        return list(dict.fromkeys(self._warnings))

    @property
    def dropped(self) -> int:
        """Records that were issued and not stored. CANN does not count all of its own."""
        return sum(c.dropped for c in self._captures) + sum(j.dropped for j in self._journals)

    def _merge(self, decode: Callable[[Capture], Table]) -> Table:
        return concat([decode(capture) for capture in self._captures or [Capture(NOWHERE, [])]])

    @cached_property
    def _devices(self) -> list[tuple[Capture, Device]]:
        devices = []
        for capture in self._captures:
            if capture.devices:
                launches = Launches(capture.host)
                devices += [(capture, Device(folder, launches)) for folder in capture.devices]
            elif capture.host.folder.streams(r".*\.task_track"):
                capture.host.folder.warn(
                    "tasks were launched, but no device_<n> folder lies beside it"
                )
        if devices:
            return devices
        nothing = Capture(NOWHERE, [])
        return [(nothing, Device(Folder(NOWHERE, 0, []), Launches(nothing.host)))]

    def _merge_devices(self, decode: Callable[[Capture, Device], Table]) -> Table:
        return concat([decode(capture, device) for capture, device in self._devices])

    @cached_property
    def loads(self) -> Table:
        """One row for each load in each process."""
        return loads_table(self._journals, self._captures)

    @cached_property
    def device_opens(self) -> Table:
        """One row for each time that a hooked process opened a device."""
        return device_opens_table(self._journals)

    @cached_property
    def executions(self) -> Table:
        """One row for each execution of a model, in host time."""
        return self._merge(executions_table)

    @cached_property
    def markers(self) -> Table:
        """One row for each mark and each range."""
        devices = self._devices
        return self._merge(
            lambda capture: markers_table(capture, [d for c, d in devices if c is capture])
        )

    @cached_property
    def spans(self) -> Table:
        """One row for each span on the host: API calls, launches, loads and executions."""
        return self._merge(spans_table)

    @cached_property
    def tensors(self) -> Table:
        """One row for each input and output of each launch, from L1 up."""
        return self._merge(tensors_table)

    @cached_property
    def tasks(self) -> Table:
        """One row for each task and sub-task that ran on a device."""
        return self._merge_devices(tasks_table)

    @cached_property
    def iterations(self) -> Table:
        """One row for each run of a model on a device."""
        return self._merge_devices(iterations_table)

    @cached_property
    def counters(self) -> Table:
        """One row for each task or block whose hardware counters were read."""
        return self._merge_devices(counters_table)

    @cached_property
    def biu(self) -> Table:
        """One row for each change in the units that a core is using."""
        return self._merge_devices(biu_table)


def read(*paths: str | os.PathLike[str]) -> Profile:
    """Opens the captures and journals at or below `paths`. Damage gives warnings, not errors."""
    return Profile(*paths)

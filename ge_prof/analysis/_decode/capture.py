"""One PROF_* folder: whose it is, what it lost, and its host and device parts."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from ge_prof.analysis._columns.table import Column, Table, Text, repeat
from ge_prof.analysis._decode.host import Host
from ge_prof.analysis._decode.model_names import ModelNames
from ge_prof.analysis._store.clock import Steps
from ge_prof.analysis._store.find import PART_NAME
from ge_prof.analysis._store.folder import Folder, number
from ge_prof.analysis._store.journal import Journal
from ge_prof.analysis._store.ring import read_ring

FORMAT = 1
NANO_HOSTNAME = "LiteOs"  # what nano writes on every machine
LOSSES = {
    "refused": "dropped before they reached the writer",
    "unwritten": "dropped because they could not be written",
    "aged_out": "deleted under the storage limit",
}


class Capture:
    def __init__(self, path: Path, warnings: list[str]) -> None:
        self.path = path
        self.journal: Journal | None = None
        self.host = Host(Folder(path / "host", None, warnings))
        matches = [PART_NAME.fullmatch(entry.name) for entry in path.glob("device_*")]
        numbers = sorted(int(match[1]) for match in matches if match)
        self.devices = [Folder(path / f"device_{n}", n, warnings) for n in numbers]
        info = next((f.info for f in (self.host.folder, *self.devices) if f.info), {})
        self.pid = number(info.get("pid"))
        self.hostname = str(info.get("hostname") or "").replace(NANO_HOSTNAME, "") or None
        self.dropped = self._read_ledger(warnings)
        for folder in (self.host.folder, *self.devices):
            folder.check()

    def _read_ledger(self, warnings: list[str]) -> int:
        """Only our collectors keep one. While it says "open", records may wait in the ring."""
        ledger = self.host.folder.json("ge_prof.json")
        if (number(ledger.get("format")) or FORMAT) > FORMAT:
            warnings.append(f"{self.path}: written by a newer ge_prof; upgrade to read all of it")
        if ledger.get("state") == "open":
            ring = read_ring(str(ledger.get("ring")))
            for folder in (self.host.folder, *self.devices):
                folder.ring = ring
            if ring:
                ledger |= ring.losses
            elif self.host.folder.json("ge_prof.json").get("state") == "open":
                warnings.append(
                    f"{self.path}: not closed, and its ring cannot be read here; "
                    "the records of its last quarter second may be missing"
                )
        counts = {cause: number(ledger.get(cause)) or 0 for cause in LOSSES}
        warnings += [f"{self.path}: {n} records were {LOSSES[c]}" for c, n in counts.items() if n]
        return sum(counts.values())

    def adopt(self, journals: list[Journal]) -> None:
        """Finds the journal of the process that made this capture."""
        naming = [journal for journal in journals if self.path.name in journal.folders]
        # Pids come round again, as in a restarted container, so the nearest in time is taken.
        same_pid = [j for j in journals if j.pid == self.pid and self.hostname in (j.host, None)]
        if naming:
            self.journal = naming[0]
        elif same_pid and self.pid is not None:
            start = min((anchor.wall_ns for anchor in self.host.folder.anchors()), default=0)
            self.journal = min(
                same_pid, key=lambda j: min(abs(event["time_ns"] - start) for event in j.events)
            )
        if self.journal:
            self.hostname = self.journal.host or self.hostname

    def settle_clock(self, steps: Steps) -> None:
        for folder in (self.host.folder, *self.devices):
            for began in folder.anchors()[:1]:
                folder.step_ns = steps.since(began.raw_ns)

    @cached_property
    def model_names(self) -> ModelNames:
        loads = self.journal.loads.values() if self.journal else ()
        journaled = [
            (load["model_id"], load["start_ns"], load.get("name"))
            for load in loads
            if load.get("model_id") is not None
        ]
        return ModelNames(self.host.load_records, journaled, self.host.graph_names)

    def table(self, columns: dict[str, Column], optional: tuple[str, ...] = ()) -> Table:
        """A table whose rows say which process they are from."""
        count = len(next(iter(columns.values())))
        origin: dict[str, Column] = {
            "host": Text.constant(self.hostname, count),
            "pid": repeat(-1 if self.pid is None else self.pid, count),
        }
        return Table(origin | columns, ("pid", *optional))

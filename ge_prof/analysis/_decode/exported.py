"""An export of the vendor's, in the place of the capture that it was made from."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import time_order
from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Table, Text, concat, distinct, extend, repeat, text
from ge_prof.analysis._columns.time_order import TimeOrdered
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.collectives import Communication
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._decode.exported_rows import COLLECTIVE_NAME, Rows, span_columns, work_table
from ge_prof.analysis._decode.exported_steps import Steps, whole_runs
from ge_prof.analysis._decode.frequency import CHANGE
from ge_prof.analysis._decode.operators import COLLECTIVE
from ge_prof.analysis._decode.spans import Test
from ge_prof.analysis._store.clock import Clock
from ge_prof.analysis._store.exports.communication import read_collectives, read_rank
from ge_prof.analysis._store.exports.database import Database
from ge_prof.analysis._store.exports.files import Export, is_database
from ge_prof.analysis._store.exports.rows import BadExport
from ge_prof.analysis._store.exports.sheet import Sheet
from ge_prof.analysis._store.folder import Folder, number
from ge_prof.analysis._store.window import Window

LIMITS = "an export has no model loads, markers or counts of cores, so idle cores cannot be told"
SHEETS_LIMITS = (
    "a CSV file has only operators, so it cannot tell why a device was idle, whether its "
    "frequency fell, or which host calls were slow"
)
NO_TASKS = "it holds no tasks"
NO_CYCLES = "its pipes' ratios are not read without the columns of total cycles"
NO_DEVICE = "a file with no column for the device is shown as device 0"
ROUNDED = (
    "a spreadsheet has rounded its start times, as in 1.7E+15, so it cannot tell when the device "
    "was busy; give the file as it was exported"
)
DEVICE_IN_PATH = re.compile(r".*/device_(\d{1,4})/")
CHIPS = {"Ascend910B": 5, "Ascend310B": 7, "Ascend310P": 4, "Ascend910A": 1, "Ascend310": 0}


class FirstTask(NamedTuple):
    start_ns: int
    duration_ns: int
    device: int


def _device_in(path: Path) -> int:
    return int(found[1]) if (found := DEVICE_IN_PATH.match(str(path))) else UNKNOWN


class _Read(NamedTuple):
    work: TimeOrdered
    devices: list[int]
    collectives: list[Table]
    steps: Steps


class Exported(Capture):
    """Its host and its devices have no records, so the tables that it cannot fill are empty."""

    def __init__(self, export: Export, warnings: list[Any]) -> None:
        super().__init__(export.files[0], [])
        del self.devices
        self.path, self._found, self._warnings = export.path, export, warnings
        self.export = self
        self._read_so_far: dict[bool, _Read] = {}
        self._files: list[Sheet | Database] = []
        for path in export.files:
            with self._trouble(path):
                self._files.append(Database(path) if is_database(path) else Sheet(path))
        if self._files[1:]:
            self._files = list({self._first_of(x) or x: x for x in self._files}.values())
        self._database = next((x for x in self._files if isinstance(x, Database)), None)
        self.has_start_times = all(x.has_start_times for x in self._files if isinstance(x, Sheet))
        self._chip: int | None = None
        if database := self._database:
            with self._trouble(database.path):
                self.pid = number(database.first("TASK", "globalPid"))
                self.hostname = str(database.first("HOST_INFO", "hostName") or "") or None
                self._chip = CHIPS.get(database.first("NPU_INFO", "name"))

    @contextlib.contextmanager
    def _trouble(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (BadExport, OSError) as error:
            self._warnings.append(f"{path}: {getattr(error, 'strerror', None) or error}")

    @property
    def process(self) -> str:
        return str(self.path)

    def _first_of(self, file: Sheet | Database) -> FirstTask | None:
        with self._trouble(file.path):
            for rows in map(Rows, filter(len, file.tasks(with_tensors=False))):
                columns = rows.whole("start_ns", 2**62, 0), rows.whole("duration_ns", 2**62)
                devices = rows.whole("device", absent=_device_in(file.path))
                return FirstTask(*min(zip(*(column.tolist() for column in (*columns, devices)))))
            raise BadExport(NO_TASKS)
        return None

    @cached_property
    def first_task(self) -> FirstTask | None:
        """Of its first thousands. That is enough to know a copy, and the capture that it is of."""
        return next(filter(None, map(self._first_of, self._files)), None)

    @property
    def start_ns(self) -> int:
        return self.first_task.start_ns if self.first_task else 0

    def extent(self) -> list[int]:
        work = self._read(False).work
        return [*work.lows.tolist(), *work.highs.tolist()]

    def open(self, window: Window) -> None:
        self.is_closed, self.host.folder.chosen = True, window

    def rest(self) -> None:
        """Its rows wait in a temporary file."""

    def _tables(self, file: Sheet | Database, with_tensors: bool) -> Iterator[tuple[Table, Table]]:
        in_path = _device_in(file.path)
        convert = partial(work_table, device=max(in_path, 0), signatures=self.launches.signatures)
        has_rows = False
        with self._trouble(file.path):
            for tables in ahead(convert, map(Rows, filter(len, file.tasks(with_tensors)))):
                has_rows = True
                yield tables
            if not has_rows:
                raise BadExport(NO_TASKS)
        self._warnings += self._shortcomings(file, in_path >= 0) if has_rows else []

    @staticmethod
    def _shortcomings(file: Sheet | Database, knows_device: bool) -> Iterator[str]:
        if isinstance(file, Sheet):
            if file.left_out:
                yield f"{file.path}: {file.left_out:,} row(s) with no times were left out"
            if not file.has_start_times:
                yield f"{file.path}: {ROUNDED}"
            counters = {name.partition(" ")[2] for name in file.columns}
            if "scalar" in counters and "cycles" not in counters:
                yield f"{file.path}: {NO_CYCLES}"
            yield SHEETS_LIMITS
            if not knows_device and "device" not in file.columns:
                yield NO_DEVICE
        else:
            yield from (f"{file.path}: {trouble}" for trouble in file.troubles)
            if (
                log := file.path.with_name(f"{file.path.name}-wal")
            ).exists() and log.stat().st_size:
                yield f"{log}: not read; close the program that has the database open"
        yield LIMITS

    def _read(self, with_tensors: bool) -> _Read:
        if with_tensors not in self._read_so_far:
            devices: set[int] = set()
            collectives: list[Table] = []
            steps = Steps()

            def batches() -> Iterator[Table]:
                for work, own in (
                    x for file in self._files for x in self._tables(file, with_tensors)
                ):
                    devices.update(distinct(work["device"]).tolist())
                    collectives.extend(filter(len, [own]))
                    steps.add(work)
                    yield work

            self._read_so_far[with_tensors] = _Read(
                TimeOrdered(batches()), sorted(devices), collectives, steps
            )
        return self._read_so_far[with_tensors]

    def _device(self, number: int) -> Device:
        device = Device(Folder(self.host.folder.path, number, []), self.host, lambda x: x.anchored)
        device.chip = self._chip
        device.anchored = device.clock = Clock(0, 0)
        device.skew_ns = 0
        if self._database:
            with self._trouble(self._database.path):
                changes = [(time, mhz, 0) for time, mhz in self._database.frequencies(number)]
                device.frequency_changes = np.array(changes, CHANGE)
                device.nominal_mhz = max((mhz for _, mhz, _ in changes), default=0)
        return device

    @cached_property
    def devices(self) -> list[Device]:  # type: ignore[override]
        read = self._read(False)
        if read.collectives:
            every = concat(read.collectives)
            for device in distinct(every["device"]).tolist():
                own = every[every["device"] == device]
                self.communication[device] = self._communication(own[time_order(own["start_ns"])])
        return list(map(self._device, read.devices))

    def _communication(self, rows: Table) -> Communication:
        """Without torch_npu's files, a group is known by the end of its id, in each name."""
        file, known = self._found.files[0], {}
        with self._trouble(file.parent):
            known = read_collectives(file.parent)
        names = rows["full_name"].tolist()
        found = [known.get(name) for name in names]
        ends = (COLLECTIVE_NAME.fullmatch(name or "") for name in names)
        groups = [
            (one.group if one else None) or named or (end[2] if end and end[2] != "N/A" else None)
            for one, named, end in zip(found, rows["group"], ends)
        ]
        links: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        for one, is_chosen in zip(found, self.host.folder.chosen.holds(rows["start_ns"])):
            for link, moved in one.links.items() if one and is_chosen else ():
                links[link] = [a + b for a, b in zip(links[link], moved)]
        rank = read_rank(file, self._found.folder)
        rows = extend(
            rows,
            group=Text.of(groups),
            wait_ns=np.array([one.wait_ns if one else UNKNOWN for one in found]),
            rank=repeat(UNKNOWN if rank is None else rank, len(rows)),
        )
        return Communication(rows, links)

    def work(self, device: Device, with_tensors: bool) -> Iterator[Table]:
        """In order of start, with the collectives among the tasks."""
        read, taken = self._read(with_tensors), 0
        cut = read.steps.cut(device.number, self.host.folder.chosen)
        for batch in read.work:
            batch = batch[batch["device"] == device.number]
            if len(batch := batch[time_order(batch["start_ns"])]):
                places = taken + np.cumsum(is_collective := batch["role"] == COLLECTIVE)
                taken = int(places[-1])
                numbers = np.where(is_collective, places - 1, UNKNOWN)
                yield extend(batch, collective=numbers, whole_run=whole_runs(batch, cut))

    def spans(self, test: Test | None) -> Iterator[Table]:
        if self._database:
            with self._trouble(self._database.path):
                for batch in self._database.spans():
                    spans = self.table(span_columns(Rows(batch)))
                    yield spans[text(spans, "name").where(lambda x: not test or test((0, str(x))))]

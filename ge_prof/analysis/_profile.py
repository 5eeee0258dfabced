"""Many captures and journals as one set of tables."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from ge_prof.analysis._columns.table import Table, concat, extend, stored, text, without
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._store.selection import Moment, Selection
from ge_prof.analysis._store.window import ALWAYS
from ge_prof.analysis._tables import (
    biu,
    collectives,
    counters,
    executions,
    iterations,
    markers,
    pipes,
    spans,
    tasks,
    tensors,
)
from ge_prof.analysis._tables.definition import SOURCE, Definition
from ge_prof.analysis._tables.loads import device_opens_table, loads_table

# Those that each capture has by itself.
DEFINITIONS = {
    module.__name__.rpartition(".")[2]: module.TABLE
    for module in (
        executions,
        markers,
        spans,
        tasks,
        iterations,
        tensors,
        counters,
        biu,
        pipes,
        collectives,
    )
}
TABLES = ("loads", "device_opens", *DEFINITIONS)


class Reader:
    """The chosen rows of each table, with their SOURCE columns."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources

    def chosen(self, table: Table, time: str, model: str | None) -> Table:
        selection = self.sources.selection
        if selection.window != ALWAYS:
            table = table[selection.window.holds(table[time])]
        if selection.models:
            table = table[text(table, model).where(self.sources.has_model) if model else slice(0)]
        return table

    @cached_property
    def of_journals(self) -> dict[str, Table]:
        """These are small, and processes share their rows."""
        return {
            "loads": self.chosen(loads_table(self.sources), "start_ns", "model"),
            "device_opens": self.chosen(device_opens_table(self.sources), "start_ns", None),
        }

    def of_capture(self, table: str | Definition, capture: Capture) -> Iterator[Table]:
        definition = DEFINITIONS[table] if isinstance(table, str) else table
        if definition.model or not self.sources.selection.models:
            for batch in definition.batches(capture):
                if len(batch := self.chosen(batch, definition.time, definition.model)):
                    yield batch

    def captures(self, progress: Callable[[float], object] = float) -> Iterator[Capture]:
        """Only one at a time holds much memory. `progress` is told the fraction that is done."""
        for done, capture in enumerate(self.sources.captures):
            progress(done / len(self.sources.captures))
            yield capture
            capture.rest()

    def batches(self, name: str, progress: Callable[[float], object] = float) -> Iterator[Table]:
        """None is empty."""
        if name not in DEFINITIONS:
            yield from filter(len, [self.of_journals[name]])
            return
        for capture in self.captures(progress):
            yield from self.of_capture(name, capture)

    def blank(self, name: str) -> Table:
        table: Table = (
            DEFINITIONS[name].blank() if name in DEFINITIONS else self.of_journals[name][:0]
        )
        return table

    def whole(self, name: str) -> Table:
        parts, order = [DEFINITIONS[name].blank()], DEFINITIONS[name].order
        for capture in self.captures():
            batches = list(self.of_capture(name, capture))
            if order and len(batches) > 1:
                table = concat(batches)
                batches = [table[np.lexsort([table[key] for key in reversed(order)])]]
            parts += batches
        return concat(parts)


def _table(doc: str) -> cached_property[Table]:
    def whole(profile: Profile) -> Table:
        name, reader = str(column.attrname), profile._reader
        table = reader.whole(name) if name in DEFINITIONS else reader.of_journals[name]
        numbers = {n: c for n in table.columns[2:] if isinstance(c := stored(table, n), np.ndarray)}
        writable = {n: np.require(c, requirements="W") for n, c in numbers.items()}
        return without(extend(table, **writable), *SOURCE)

    whole.__doc__ = doc
    column = cached_property(whole)
    return column


class Profile:
    """What `read` returns. Each table is decoded, whole, when it is first used.

    Each begins with `host` and `pid`. Times are integer nanoseconds, and starts count from the
    Unix epoch on the host's clock.
    """

    loads = _table(
        """One row for each load in each process.

        name, model_id, path, size, soc, device, start_ns, duration_ns, result, error, note,
        unload_ns, model, host_bytes, device_bytes, memory_note, process_start_ns, first_run_ns,
        device_soc, code, code_name, cause, remedy, cann_message, providers, asked_providers.
        schemas/report.json says what they mean."""
    )
    device_opens = _table(
        """One row for each time that a hooked process opened a device.

        device, call, start_ns, duration_ns, result."""
    )
    executions = _table(
        """One row for each execution of a model, in host time.

        thread, model, model_id, start_ns, duration_ns, failed, error."""
    )
    markers = _table(
        """One row for each mark and each range.

        thread, domain, name, kind, id, start_ns, duration_ns; on a stream, also device, stream,
        device_start_ns, device_duration_ns."""
    )
    spans = _table(
        """One row for each span on the host: API calls, launches, loads and executions.

        thread, level, name, subject (a launch's operator, or the model), from_events, start_ns,
        duration_ns."""
    )
    tensors = _table(
        """One row for each input and output of each launch, from L1 up.

        thread, time_ns, op_name, direction, format, data_type, shape."""
    )
    tasks = _table(
        """One row for each task and sub-task that ran on a device.

        device, stream, task, context (of a sub-task), model, model_id, iteration, op_name,
        op_type, kernel_name, task_type, start_ns, duration_ns, and:
        - wait_ns: from the end of the operator that began before it, on any stream.
        - blocks: the parts that its kernel was split into; unknown at L0, or if it was launched
          directly.
        - core_ns: cycles over the clock and the blocks, times the rounds that the blocks need;
          for a mixed kernel, its longer side.
        - icache_miss_rate: instruction cache misses over requests; the higher side's.
        - cube_utilization: how long the cube cores were occupied, if idle, in percent; unknown
          on a 310B.
        - input_shapes, output_shapes: such as 8,2048;1."""
    )
    iterations = _table(
        """One row for each run of a model on a device.

        device, model, model_id, iteration, start_ns, duration_ns."""
    )
    counters = _table(
        """One row for each task or block whose hardware counters were read.

        device, scope, stream, task, context, cycles, start_ns, duration_ns, counter_0 to
        counter_9. The capture's sample.json names the events."""
    )
    pipes = _table(
        """One row for each pipe of each core that a task ran on, with its busy share.

        device, stream, task, context, start_ns, op_name, core, pipe, ratio, model."""
    )
    collectives = _table(
        """One row for each run of a collective operation on a device.

        device, name, type, group, algorithm, bytes, start_ns, duration_ns, wait_ns, rank,
        model."""
    )
    biu = _table(
        """One row for each change in the units that a core is using.

        device, group, core, block, base_ns, cycles (since the base), kind, units, events. Only
        David chips have these."""
    )

    def __init__(
        self,
        *paths: str | os.PathLike[str],
        since: Moment | None = None,
        until: Moment | None = None,
        pid: int | Iterable[int] | None = None,
        model: str | Iterable[str] | None = None,
    ) -> None:
        self._reader = Reader(Sources(paths, Selection.of(since, until, pid, model)))

    @property
    def warnings(self) -> list[str]:
        """What could not be read, as far as the tables have been decoded."""
        return self._reader.sources.warnings

    @property
    def dropped(self) -> int:
        """Records that were issued and not stored. CANN does not count all of its own."""
        return self._reader.sources.dropped

    def batches(self, table: str) -> Iterator[Table]:
        """The rows of the table of that name, some thousands at a time, in bounded memory."""
        if table not in TABLES:
            raise ValueError(f"there is no table {table!r}; use one of {', '.join(TABLES)}")
        return (without(batch, *SOURCE) for batch in self._reader.batches(table))


def reader_of(profile: Profile) -> Reader:
    return profile._reader


def read(
    *paths: str | os.PathLike[str],
    since: Moment | None = None,
    until: Moment | None = None,
    pid: int | Iterable[int] | None = None,
    model: str | Iterable[str] | None = None,
) -> Profile:
    """Opens the captures and journals at or below `paths`. Damage gives warnings, not errors.

    It keeps the rows that begin from `since` to before `until`, of those processes and models. A
    time is text as the commands take it, a datetime, a timedelta before now, or ns since the epoch.
    """
    return Profile(*paths, since=since, until=until, pid=pid, model=model)

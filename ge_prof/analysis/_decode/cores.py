"""What the AI cores' counters say of each task: how busy each pipe was, and for how long.

A cube core multiplies matrices, and a vector core does the rest; a mixed kernel uses both. A pipe
is one of a core's units, which work at once, so a task's ratios can add up to more than 1.
"""

from __future__ import annotations

import contextlib

import numpy as np

from ge_prof.analysis._columns.joins import Timeline, take
from ge_prof.analysis._columns.table import Array, Table, repeat
from ge_prof.analysis._decode.chips import stars
from ge_prof.analysis._decode.device import DAVID, MAGIC, MAGIC_AT, UNKNOWN, Device
from ge_prof.analysis._decode.ts_track import BLOCKS
from ge_prof.analysis._store.clock import LAST_TICK, NS_PER_US
from ge_prof.analysis._store.index import Index, field
from ge_prof.analysis._store.records import Layout, dtype_of, select

CORES = ("cube", "vector")
PIPES = ("mac", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe")
RATIOS = [f"{core} {pipe}" for core in CORES for pipe in PIPES]
FIGURES = [f"{core} {what}" for core in CORES for what in ("cycles", "ns", "misses")]
COLUMNS = [*RATIOS, *FIGURES, "cube_utilization"]
# Each figure is the sum of the first set of events that the capture has.
EVENTS: dict[str, list[tuple[int, ...]]] = {
    "mac": [(0x416, 0x417), (0x49, 0x4A), (0xA,)],
    "vec": [(0x12C,), (0x8,)],
    "scalar": [(0x9,)],
    "mte1": [(0x302,), (0xB,)],
    "mte2": [(0xC,)],
    "mte3": [(0xD,)],
    "fixpipe": [(0x303,)],
    "requests": [(0x54,)],
    "misses": [(0x55,)],
}
DAVID_EVENTS = dict(zip(EVENTS, (0x301, 0x501, 0x1, 0x701, 0x202, 0x203, 0x714, 0x34, 0x35)))
ABSENT = {"cube": {"vec"}, "vector": {"mac", "mte1", "fixpipe"}}  # where the cores are apart
APART = (5, *DAVID)

TASK, BLOCK, DAVID_TASK = 40, 41, 42
VECTOR_TASK, SUB_TASK, VECTOR_CONTEXTS = 1, 4, (1, 7)
_SHARED = {"head": ("<u2", 0), "context_type": ("u1", 16), "context": ("<u2", 18)}
_SHARED |= {"types": ("<u2", 20), "begin": ("<u8", 112), "end": ("<u8", 120)}
_FFTS = {"stream": ("<u2", 4), "task": ("<u2", 6), "cycles": ("<u8", 32)}
_DAVID = {"task": ("<u4", 4), "cycles": ("<u8", 8), "counters": ("(10,)<u8", 32)}
FFTS = Layout(
    dtype_of(128, _SHARED | _FFTS | {"counters": ("(8,)<u8", 48)}), MAGIC, MAGIC_AT, "begin"
)
DAVID_PROFILE = Layout(dtype_of(128, _SHARED | _DAVID), MAGIC, MAGIC_AT, "begin")
MOST_UNSTAMPED = 1 << 16


def layout_of(device: Device) -> Layout:
    return DAVID_PROFILE if device.chip in DAVID else FFTS


def places_of(device: Device, core: str) -> dict[str, list[int]]:
    """The counters that add up to each figure."""
    key = "aiv_profiling_events" if core == "vector" else "ai_core_profiling_events"
    events: list[int] = []
    with contextlib.suppress(ValueError):
        events = [int(x, 16) for x in str(device.folder.json("sample.json").get(key)).split(",")]
    events = events[: layout_of(device).dtype["counters"].shape[0]]
    places = {}
    for name, choices in EVENTS.items():
        choices = [(DAVID_EVENTS[name],)] if device.chip in DAVID else choices
        chosen = next((choice for choice in choices if set(choice) <= set(events)), None)
        if chosen and not (device.chip in APART and name in ABSENT[core]):
            places[name] = list(map(events.index, chosen))
    return places


def _keys(stream: Array, task: Array, context: Array) -> Array:
    keys: Array = (stream.astype(np.int64) << 32 | task) << 16 | np.maximum(context, 0)
    return keys


def _quotient(top: Array, bottom: Array, is_known: Array) -> Array:
    return np.where(is_known, top / np.maximum(bottom, 1), UNKNOWN)


class Cores:
    def __init__(self, device: Device) -> None:
        self._device, layout = device, layout_of(device)
        pieces = device.pieces("ffts_profile", layout)
        self.records = Index(layout.dtype, field("begin"), field("end")).of(pieces)
        self._blocks = device.ts_track[BLOCKS]
        if not self.records.blocks:
            return
        self._mhz, self._counts = device.nominal_mhz, device.core_counts
        self._places = [places_of(device, core) for core in CORES]
        self._changes = device.frequency_changes
        unstamped = [b.load() for b in self.records.blocks[:1] if b.high == 0]
        self._unstamped = unstamped[0][:MOST_UNSTAMPED] if unstamped else None

    def blocks(self, tasks: Table, of_host: Array) -> Array:
        """A count that was decided on the device takes the place of the host's."""
        if not self._blocks.blocks:
            return of_host
        records = self._blocks.between(high=min(int(tasks["end"].max()) + 1, LAST_TICK))
        stream, task = stars.unscramble(records, self._device.host.has_wide_streams)
        known = Timeline(stream.astype(np.int64) << 32 | task, records["counter"].copy())
        rows = known.latest(tasks["stream"] << 32 | tasks["task"], tasks["end"] + np.uint64(1))
        return np.where(rows >= 0, take(records["blocks"] & 0xFFFF, rows, 0), of_host)

    def _owners(self, tasks: Table, rows: Array) -> tuple[Array, Array]:
        """The records of those rows' tasks, and the row of each."""
        device, begins, ends = self._device, tasks["begin"][rows], tasks["end"][rows]
        records = self._unstamped
        if records is None:
            records = self.records.between(int(begins.min()), min(int(ends.max()) + 1, LAST_TICK))
        if device.chip in DAVID:
            stream, task = repeat(UNKNOWN, len(records)), records["task"]
        else:
            stream, task = stars.unscramble(records, device.host.has_wide_streams)
        is_part = (records["types"] >> 13 == SUB_TASK) & (device.chip not in DAVID)
        wanted = _keys(stream, task, records["context"] * is_part)
        keys = _keys(*(tasks[name][rows] for name in ("stream", "task", "context")))
        found = Timeline(keys, begins).latest(
            wanted, records["end"] + np.uint64(1), self._unstamped is not None
        )
        is_found = (found >= 0) & (records["begin"] <= ends[found])
        return select(records, is_found), rows[found[is_found]]

    def _sums(self, records: Array, owners: Array, count: int) -> list[tuple[Array, Array]]:
        """For each core: its cycles and then its counters, and whether it leads the task. A mixed
        kernel has one record for its leading core, and one for each block of the other."""
        kinds, types = records["head"] & stars.KIND_MASK, records["types"]
        is_block, is_david = kinds == BLOCK, self._device.chip in DAVID
        is_task = kinds == (DAVID_TASK if is_david else TASK)
        by_context = (types >> 13 == SUB_TASK) & np.isin(records["context_type"], VECTOR_CONTEXTS)
        is_vector = np.where(
            is_block | is_david, types & 1 == 1, (types >> 13 == VECTOR_TASK) | by_context
        )
        values = np.column_stack([records["cycles"], records["counters"]]).astype(np.float64)
        found = []
        for on_core in (~is_vector, is_vector):
            sums, leads = np.zeros((values.shape[1], count)), np.zeros(count, bool)
            wholes = np.flatnonzero(on_core & is_task)
            leads[owners[wholes]] = True
            parts = np.flatnonzero(on_core & is_block & ~leads[owners])
            for place in range(len(sums) if len(parts) else 0):
                sums[place] = np.bincount(owners[parts], values[parts, place], count)
            sums[:, owners[wholes]] = values[wholes].T
            found.append((sums, leads))
        return found

    def _core_ns(self, cycles: Array, blocks: Array, cores: int, ends: Array) -> Array:
        """Blocks beyond the number of cores run in further rounds."""
        latest = np.searchsorted(self._changes["counter"], ends) - 1
        mhz = np.where(latest >= 0, take(self._changes["value"], latest, 0), self._mhz)
        rounds = -(-blocks // max(cores, 1))
        is_known = (cycles > 0) & (blocks > 0) & (mhz > 0) & (cores > 0)
        return _quotient(cycles * NS_PER_US * rounds, mhz * blocks, is_known)

    def figures(
        self, tasks: Table, carries: Array, blocks: Array, multipliers: Array
    ) -> dict[str, Array]:
        """COLUMNS, with -1 for what is not known. Only the rows that `carries` marks have any."""
        found = dict.fromkeys(COLUMNS, repeat(UNKNOWN, len(tasks), np.float32))
        if not self.records.blocks or not carries.any():
            return found
        sides = self._sums(*self._owners(tasks, np.flatnonzero(carries)), len(tasks))
        for core, places, count, (sums, leads) in zip(CORES, self._places, self._counts, sides):
            cycles, ran = sums[0], sums[0] > 0
            if not ran.any():
                continue
            totals = {name: sums[1:][own].sum(axis=0) for name, own in places.items()}
            for pipe in totals.keys() & PIPES:
                found[f"{core} {pipe}"] = _quotient(totals[pipe], cycles, ran).astype(np.float32)
            if {"requests", "misses"} <= totals.keys():
                found[f"{core} misses"] = _quotient(totals["misses"], totals["requests"], ran)
            found[f"{core} cycles"] = np.where(ran, cycles, UNKNOWN)
            own_blocks = np.where(leads, blocks, blocks * multipliers)
            found[f"{core} ns"] = self._core_ns(cycles, own_blocks, count, tasks["end"])
        if self._device.chip in APART and self._mhz and self._counts[0]:
            durations = self._device.clock.between(tasks["begin"], tasks["end"])
            offered = self._mhz * self._counts[0] * durations / NS_PER_US
            has_record = (sides[0][0][0] > 0) | (sides[1][0][0] > 0)
            found["cube_utilization"] = _quotient(100 * sides[0][0][0], offered, has_record)
        return found

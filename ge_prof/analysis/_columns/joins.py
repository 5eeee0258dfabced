"""Sorting and joining on whole columns."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.table import (
    Array,
    Table,
    concat,
    distinct,
    extend,
    is_constant,
    without,
)

MAX_NESTING, MAX_OPEN = 64, 1 << 16


def stable_order(*keys: Array) -> Array:
    """The order that sorts by unsigned `keys`, the first foremost, and keeps ties as they are.

    numpy sorts 16-bit numbers by radix, so this goes 16 bits at a time, and skips those that
    never change. Ids are small, which makes it several times faster than `np.lexsort`.
    """
    order = None
    for key in reversed(keys):
        varying = int(np.bitwise_or.reduce(key ^ key[0])) % 2**64 if len(key) else 0
        for shift in range(0, min(varying.bit_length(), 8 * key.itemsize), 16):
            if varying >> shift & 0xFFFF:
                digits = (key >> shift).astype(np.uint16)
                step = np.argsort(digits if order is None else digits[order], kind="stable")
                order = step if order is None else order[step]
    return np.arange(len(keys[0])) if order is None else order


def time_order(times: Array) -> Array | slice:
    """Records are nearly always in order already."""
    return slice(None) if (times[1:] >= times[:-1]).all() else np.argsort(times, kind="stable")


def pair(keys: list[Array], times: Array, is_start: Array) -> tuple[Array, Array]:
    """Pairs each end with the latest unpaired start that has its keys. Returns the rows of both."""
    rows = np.arange(len(times))[time_order(times)]
    rows = rows[stable_order(*(key[rows] for key in keys))]
    starts, ends = [rows[:0]], [rows[:0]]
    for _ in range(MAX_NESTING):
        opens = is_start[rows]
        closes = opens[:-1] & ~opens[1:]
        for key in keys:
            ordered = key[rows]
            closes &= ordered[:-1] == ordered[1:]
        places = np.flatnonzero(closes)
        if not len(places):
            break
        starts.append(rows[places])
        ends.append(rows[places + 1])
        left = np.ones(len(rows), bool)
        left[places] = left[places + 1] = False
        rows = rows[left]
    return np.concatenate(starts), np.concatenate(ends)


class Pairing:
    """`pair`, over batches in time order that have the `keys`, a `counter` and `is_start`."""

    def __init__(self, keys: list[str]) -> None:
        self._keys = keys
        self.open = Table({})  # starts that have not ended
        self.unpaired = 0

    def take(self, logs: Table) -> Table:
        """The starts that have now ended, with `begin` and `end` for their counters."""
        self.unpaired += len(logs)
        logs = concat([self.open, logs]) if len(self.open) else logs
        counter, is_start = logs["counter"], logs["is_start"]
        starts, ends = pair([logs[key] for key in self._keys], counter, is_start)
        self.unpaired -= 2 * len(starts)
        is_open = is_start.copy()
        is_open[starts] = False
        self.open = logs[np.flatnonzero(is_open)[-MAX_OPEN:]]
        ended = without(logs, "counter", "is_start")[starts]
        return extend(ended, begin=counter[starts], end=counter[ends])


class Timeline:
    """Rows with a key and a time, in which to find the latest of a key before a given time."""

    def __init__(self, keys: Array, times: Array) -> None:
        by_time = time_order(times)
        self._times = times[by_time]
        self._keys = distinct(keys)
        self._stride = len(keys) + 1
        # A key's rank and a time's rank fit one number, where the key and the time would not.
        ranks = np.searchsorted(self._keys, keys[by_time])
        self._codes = np.sort(ranks * self._stride + np.arange(len(keys)))
        self._rows: Array = np.arange(len(keys))[by_time][self._codes % self._stride]

    @property
    def rows(self) -> Array:
        """All rows, by key and then by time."""
        return self._rows

    def latest(self, keys: Array, times: Array, or_first: bool = False) -> Array:
        """The row of each key that is latest before its time; else its first, or -1."""
        if not len(self._codes):
            return np.full(len(keys), -1)
        ranks = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        known = self._keys[ranks] == keys
        floor = ranks * self._stride
        places = np.searchsorted(self._codes, floor + np.searchsorted(self._times, times)) - 1
        too_early = (places < 0) | (self._codes[places] < floor)
        found = known if or_first else known & ~too_early
        return np.where(found, self._rows[np.minimum(places + too_early, len(self._rows) - 1)], -1)


class Intervals:
    """Spans that do not overlap within a key, such as one thread's launches."""

    def __init__(self, keys: Array, begins: Array, ends: Array) -> None:
        self._timeline = Timeline(keys, begins)
        self._ends = ends

    def around(self, keys: Array, times: Array) -> Array:
        """The row with begin < time <= end, or -1."""
        rows = self._timeline.latest(keys, times)
        return np.where(times <= self._ends[rows], rows, -1) if len(self._ends) else rows


def take(values: Array, rows: Array, absent: int = -1) -> Array:
    """`values[rows]`, with `absent` where a row is -1."""
    if is_constant(values) and values[0] == absent:
        return np.broadcast_to(values[0], len(rows))
    return np.append(values, np.array(absent, values.dtype))[rows]

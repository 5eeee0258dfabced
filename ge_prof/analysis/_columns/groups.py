"""Counts, totals and percentiles of durations, for each distinct set of text."""

from __future__ import annotations

from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, factorize, text

PERCENTILES = {"p50_ns": 50, "p99_ns": 99, "max_ns": 100}


def _group(table: Table, keys: tuple[str, ...]) -> tuple[Array, Array]:
    """Each row's group, and one row of each group."""
    groups = np.zeros(len(table), np.int32)
    for key in keys:
        column = text(table, key)
        if len(column.labels) > 1:
            _, groups = factorize(groups.astype(np.int64) * len(column.labels) + column.codes)
    examples = np.zeros(int(groups.max()) + 1, np.intp)
    examples[groups] = np.arange(len(groups))
    return groups, examples


def _percentiles(durations: Array, groups: Array, counts: Array) -> dict[str, list[int]]:
    """By nearest rank, so each is a duration that was measured."""
    small = groups.astype(np.uint16) if len(counts) <= 2**16 else groups  # sorted by radix
    ordered = durations[np.argsort(small, kind="stable")]
    ends = np.cumsum(counts)
    for start, end in zip((ends - counts)[counts > 1].tolist(), ends[counts > 1].tolist()):
        ordered[start:end].sort()
    return {
        name: ordered[ends - counts + (counts * percent + 99) // 100 - 1].tolist()
        for name, percent in PERCENTILES.items()
    }


def aggregate(table: Table, keys: dict[str, str], percentiles: bool = True) -> list[dict[str, Any]]:
    """One entry for each group, the greatest total first. `keys` maps entries' names to columns."""
    if not len(table):
        return []
    groups, examples = _group(table, tuple(keys.values()))
    durations = table["duration_ns"]
    counts = np.bincount(groups)
    totals = np.zeros(len(counts), np.int64)
    np.add.at(totals, groups, durations)
    columns = {name: text(table, key)[examples].values().tolist() for name, key in keys.items()}
    columns |= {"count": counts.tolist(), "total_ns": totals.tolist()}
    if percentiles:
        columns |= _percentiles(durations, groups, counts)
    entries = [dict(zip(columns, row)) for row in zip(*columns.values())]
    return [entries[place] for place in np.lexsort([-counts, -totals]).tolist()]

"""The monitor's histograms: 32 buckets for each power of two. See schemas/monitor.json."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from ge_prof.analysis._columns.table import Array

PER_OCTAVE, BUCKETS = 32, 1280
_OCTAVES, _STEPS = np.divmod(np.arange(BUCKETS + 1), PER_OCTAVE)
EDGES = np.where(_OCTAVES, (PER_OCTAVE + _STEPS) << np.maximum(_OCTAVES - 1, 0), _STEPS)
MIDDLES = (EDGES[:-1] + EDGES[1:]) // 2  # within 1.6% of anything in the bucket
TEXTS_AT_ONCE = 4096


def _filled(texts: Sequence[str]) -> tuple[Array, Array, Array]:
    """The text, the bucket and the count of each bucket that has any. Raises ValueError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # an older numpy's word for damage
        numbers = np.fromstring(" ".join(texts), np.int64, sep=" ")
    is_count = numbers >= 0
    reached = np.cumsum(np.where(is_count, 1, -numbers))
    if not len(numbers) or reached[-1] != BUCKETS * len(texts) or reached.min() < 1:
        raise ValueError("a histogram is damaged")
    rows, buckets = np.divmod(reached[is_count] - 1, BUCKETS)
    return rows, buckets, numbers[is_count]


def add_up(texts: Sequence[str], groups: Sequence[int], count: int) -> tuple[Array, int]:
    """A row of counts for each of `count` groups; and how many of the texts were damaged."""
    sums, damaged = np.zeros(count * BUCKETS, np.int64), 0
    parts = [(at, TEXTS_AT_ONCE) for at in range(0, len(texts), TEXTS_AT_ONCE)]
    while parts:
        at, size = parts.pop()
        try:
            rows, buckets, counts = _filled(texts[at : at + size])
        except ValueError:
            halves = [(at, size // 2), (at + size // 2, size // 2)] if size > 1 else []
            parts += [half for half in halves if half[0] < len(texts)]
            damaged += size == 1
            continue
        places = np.array(groups[at : at + size])[rows] * BUCKETS + buckets
        sums += np.bincount(places, counts, len(sums)).astype(np.int64)
    return sums.reshape(count, BUCKETS), damaged


def percentile(counts: Array, percent: int, max_ns: int) -> int | None:
    """By nearest rank."""
    reached = np.cumsum(counts)
    if not reached[-1]:
        return None
    rank = (int(reached[-1]) * percent + 99) // 100
    return min(int(MIDDLES[np.searchsorted(reached, rank)]), max_ns)

"""The monitor's histograms: 32 buckets for each power of two. Format 1 has them as text."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Array

PER_OCTAVE, BUCKETS = 32, 1280
_OCTAVES, _STEPS = np.divmod(np.arange(BUCKETS + 1), PER_OCTAVE)
EDGES = np.where(_OCTAVES, (PER_OCTAVE + _STEPS) << np.maximum(_OCTAVES - 1, 0), _STEPS)
MIDDLES = (EDGES[:-1] + EDGES[1:]) // 2  # within 1.6% of anything in the bucket
TEXTS_AT_ONCE = 4096


# A mask of octaves, a width, and the counts of those octaves in that many bytes each.
Buckets = tuple[int, int, bytes]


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


def _add_texts(sums: Array, texts: Sequence[str], groups: Sequence[int]) -> int:
    damaged = 0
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
    return damaged


def _add_octaves(sums: Array, items: list[tuple[Buckets, int]], width: int) -> int:
    masks = np.array([one[0] for one, _ in items], "<u8").view(np.uint8).reshape(-1, 8)
    bits = np.unpackbits(masks, axis=1, count=BUCKETS // PER_OCTAVE, bitorder="little")
    is_sound = bits.sum(axis=1) * PER_OCTAVE * width == [len(one[2]) for one, _ in items]
    rows, octaves = np.nonzero(bits * is_sound[:, None])
    data = b"".join([one[2] for one, _ in compress(items, is_sound.tolist())])
    counts = np.frombuffer(data, f"<u{width}")
    firsts = np.array([group for _, group in items])[rows] * BUCKETS + octaves * PER_OCTAVE
    filled = np.flatnonzero(counts)
    places = firsts[filled // PER_OCTAVE] + filled % PER_OCTAVE
    sums += np.bincount(places, counts[filled], len(sums)).astype(np.int64)
    return len(items) - int(is_sound.sum())


def add_up(items: Sequence[tuple[Buckets | str, int]], count: int) -> tuple[Array, int]:
    """Takes histograms, each with its group. Gives a row of counts for each of `count` groups, and
    how many were damaged."""
    sums = np.zeros(count * BUCKETS, np.int64)
    by_width: dict[int | None, list[Any]] = defaultdict(list)
    for item in items:
        by_width[None if isinstance(item[0], str) else item[0][1]].append(item)
    texts = by_width.pop(None, [])
    damaged = _add_texts(sums, [text for text, _ in texts], [group for _, group in texts])
    for width, alike in by_width.items():
        damaged += _add_octaves(sums, alike, width) if width in (1, 2, 4, 8) else len(alike)
    return sums.reshape(count, BUCKETS), damaged


def percentile(counts: Array, percent: int, max_ns: int) -> int | None:
    """By nearest rank."""
    reached = np.cumsum(counts)
    if not reached[-1]:
        return None
    rank = (int(reached[-1]) * percent + 99) // 100
    return min(int(MIDDLES[np.searchsorted(reached, rank)]), max_ns)

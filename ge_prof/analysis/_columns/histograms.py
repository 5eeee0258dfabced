"""The monitor's histograms: 32 buckets for each power of two. Format 1 has them as text."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array

PER_OCTAVE, BUCKETS = 32, 1280
_OCTAVES, _STEPS = np.divmod(np.arange(BUCKETS + 1), PER_OCTAVE)
EDGES = np.where(_OCTAVES, (PER_OCTAVE + _STEPS) << np.maximum(_OCTAVES - 1, 0), _STEPS)
MIDDLES = (EDGES[:-1] + EDGES[1:]) // 2  # within 1.6% of anything in the bucket
TEXTS_AT_ONCE = 4096


class Buckets(NamedTuple):
    """The counts of each octave that has its bit set, in `width` bytes each."""

    octaves: int
    width: int
    data: bytes

    def is_sound(self) -> bool:
        size = bin(self.octaves).count("1") * PER_OCTAVE * self.width
        return (
            self.width in (1, 2, 4, 8)
            and len(self.data) == size
            and not self.octaves >> BUCKETS // PER_OCTAVE
        )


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


def _add_octaves(sums: Array, items: list[tuple[Buckets, int]]) -> None:
    """They are of one width."""
    masks = np.array([one.octaves for one, _ in items], "<u8").view(np.uint8).reshape(-1, 8)
    rows, octaves = np.nonzero(np.unpackbits(masks, axis=1, bitorder="little"))
    counts = np.frombuffer(b"".join(one.data for one, _ in items), f"<u{items[0][0].width}")
    firsts = np.array([group for _, group in items])[rows] * BUCKETS + octaves * PER_OCTAVE
    filled = np.flatnonzero(counts)
    places = firsts[filled // PER_OCTAVE] + filled % PER_OCTAVE
    sums += np.bincount(places, counts[filled], len(sums)).astype(np.int64)


def add_up(items: Sequence[tuple[Buckets | str, int]], count: int) -> tuple[Array, int]:
    """Takes histograms, each with its group. Gives a row of counts for each of `count` groups, and
    how many were damaged."""
    sums = np.zeros(count * BUCKETS, np.int64)
    texts = [(one, group) for one, group in items if isinstance(one, str)]
    raw = [(one, group) for one, group in items if not isinstance(one, str) and one.is_sound()]
    for width in {one.width for one, _ in raw}:
        _add_octaves(sums, [item for item in raw if item[0].width == width])
    damaged = _add_texts(sums, [text for text, _ in texts], [group for _, group in texts])
    return sums.reshape(count, BUCKETS), damaged + len(items) - len(texts) - len(raw)


def percentile(counts: Array, percent: int, max_ns: int) -> int | None:
    """By nearest rank."""
    reached = np.cumsum(counts)
    if not reached[-1]:
        return None
    rank = (int(reached[-1]) * percent + 99) // 100
    return min(int(MIDDLES[np.searchsorted(reached, rank)]), max_ns)

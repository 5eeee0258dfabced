"""Unions of intervals of time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array

EARLIEST = -(2**62)


class Pieces(NamedTuple):
    """Intervals in order, which do not overlap. Some may be empty."""

    starts: Array
    ends: Array

    def before(self, times: Array) -> Array:
        """How much of them lies before each time."""
        sums = np.append(0, np.cumsum(self.ends - self.starts))
        whole = np.searchsorted(self.ends, times)
        found: Array = sums[whole] + times - np.minimum(np.append(self.starts, 2**62)[whole], times)
        return found


class Union:
    """Of intervals that come in order of start."""

    def __init__(self) -> None:
        self.reach, self.total_ns = EARLIEST, 0

    def add(self, starts: Array, ends: Array) -> Pieces:
        """Returns what each adds."""
        reached = np.maximum.accumulate(np.append(self.reach, ends))
        added = Pieces(np.maximum(starts, reached[:-1]), reached[1:])
        self.reach = int(reached[-1])
        self.total_ns += int((added.ends - added.starts).sum())
        return added

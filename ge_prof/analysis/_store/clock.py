"""Turns a capture's stamps into nanoseconds since the Unix epoch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ge_prof.analysis._columns.table import Array

NS_PER_US = 1000
LONGEST_NS = 2.0**62  # only a damaged stamp comes near it


@dataclass(frozen=True)
class Clock:
    """A counter with one anchor. There is no correction for drift, as in the vendor's analyser."""

    anchor_ticks: int
    anchor_ns: int
    mhz: float = NS_PER_US

    def duration(self, ticks: Array) -> Array:
        """From signed tick counts."""
        if self.mhz == NS_PER_US:
            return ticks
        exact = np.clip(ticks * (NS_PER_US / self.mhz), -LONGEST_NS, LONGEST_NS)
        rounded: Array = np.rint(exact, out=exact).astype(np.int64)
        return rounded

    def time(self, stamps: Array) -> Array:
        since_anchor = (stamps - np.uint64(self.anchor_ticks % 2**64)).view(np.int64)
        times: Array = self.duration(since_anchor) + np.int64(self.anchor_ns)
        return times

    def between(self, begin: Array, end: Array) -> Array:
        """A span that ends before it begins is given no duration."""
        return self.duration(np.maximum((end - begin).view(np.int64), 0))

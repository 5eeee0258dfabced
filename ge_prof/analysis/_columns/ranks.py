"""Exact order statistics of more numbers than memory holds. They are kept as sorted runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ge_prof.analysis._columns.spool import Spool
from ge_prof.analysis._columns.table import Array, distinct

RUN, SAMPLE_EVERY, SAMPLES_PER_BUCKET = 1 << 20, 1 << 10, 256
WIDTH, HIGHEST = 8, 2**63 - 1


class Ranks:
    """Of int64 keys from 0 to below HIGHEST."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._runs: list[Callable[..., bytes]] = []
        self._samples: list[Array] = []
        self._waiting: list[Array] = []
        self._count_waiting = 0

    def add(self, keys: Array) -> None:
        self._waiting.append(keys)
        self._count_waiting += len(keys)
        if self._count_waiting >= RUN:
            self._close_run()

    def _close_run(self) -> None:
        if self._count_waiting:
            run = np.concatenate(self._waiting)
            self._waiting, self._count_waiting = [], 0
            run.sort()
            self._samples.append(run[::SAMPLE_EVERY].copy())
            self._runs.append(self._spool.put(run.data.cast("B")))

    def runs(self) -> Iterator[Array]:
        self._close_run()
        return (np.frombuffer(get(), np.int64) for get in self._runs)

    def below(self, keys: Array) -> Array:
        """How many are less than each of these."""
        counts = np.zeros(keys.shape, np.int64)
        for run in self.runs():
            counts += np.searchsorted(run, keys)
        return counts

    def at(self, ranks: Array) -> Array:
        """The keys that would have these places, if all were sorted. Samples cut the keys into
        buckets that fit memory, and only those with a wanted place are sorted."""
        self._close_run()
        if len(self._runs) == 1:
            only: Array = next(self.runs())[ranks]
            return only
        cuts = np.sort(np.concatenate(self._samples))[::SAMPLES_PER_BUCKET]
        # A key may repeat any number of times, so each cut has a bucket to itself.
        edges = distinct(np.concatenate([[0, HIGHEST], cuts, cuts + 1]))
        places = np.array([np.searchsorted(run, edges) for run in self.runs()])
        before = places.sum(axis=0)
        buckets = np.searchsorted(before, ranks, "right") - 1
        found: Array = edges[buckets]
        for bucket in distinct(buckets.ravel()).tolist():
            if edges[bucket + 1] - edges[bucket] > 1:
                bounds = (places[:, bucket : bucket + 2] * WIDTH).tolist()
                data = b"".join(get(*part) for get, part in zip(self._runs, bounds))
                keys, wanted = np.sort(np.frombuffer(data, np.int64)), buckets == bucket
                found[wanted] = keys[ranks[wanted] - before[bucket]]
        return found

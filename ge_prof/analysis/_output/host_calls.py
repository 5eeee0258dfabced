"""The host's calls that can leave a device with nothing to do, and for how long they did."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from ge_prof.analysis._columns.joins import Intervals
from ge_prof.analysis._columns.table import Array, Table, concat, repeat, text
from ge_prof.analysis._columns.unions import Union
from ge_prof.analysis._tables import spans

# ACL's names and the runtime's. Where calls overlap, the time is that of the first kind.
KINDS = {
    "compile_ns": re.compile(r"aclopCompile"),
    "allocation_ns": re.compile(r"aclrt(Malloc|Free|MapMem|UnmapMem)|(Dev|Host)(Malloc|Free)"),
    "sync_ns": re.compile(r"\w*Synchronize"),
    "blocking_copy_ns": re.compile(r"aclrtMemcpy(2d)?$|MemCopySync"),
}


def _is(kind: str, name: str | None) -> bool:
    return bool(KINDS[kind].match(name or ""))


SPANS = spans.only(lambda kind: any(pattern.match(kind[1]) for pattern in KINDS.values()))


def _in_gaps(calls: Table, starts: Array, launches: Array) -> tuple[Array, Array]:
    """A call held a launch back only if it returned first, on whichever thread."""
    calls = calls[slice(*np.searchsorted(calls["end"], [starts[0], launches[-1]], "right"))]
    gaps = np.searchsorted(starts, calls["end"]) - 1
    held = calls["end"] <= launches[gaps]
    return np.maximum(calls["start"], starts[gaps])[held], calls["end"][held]


class HostCalls:
    """`on_its_clock` takes the host's times to the device's."""

    def __init__(self, batches: Iterable[Table], on_its_clock: Callable[[Array], Array]) -> None:
        self._calls: dict[str, Table] = {}
        every = concat([spans.TABLE.blank(), *batches])
        for kind in KINDS:
            if len(own := every[text(every, "name").where(partial(_is, kind))]):
                starts = on_its_clock(own["start_ns"])
                ends = starts + own["duration_ns"]
                calls = Table({"start": starts, "end": ends, "thread": own["thread"]})
                self._calls[kind] = calls[np.argsort(ends, kind="stable")]
        # A call that compiles an operator may then launch it.
        own = self._calls.get("compile_ns")
        self._compiling = own and Intervals(own["thread"], own["start"], own["end"])

    def holding_up(self, starts: Array, launches: Array, threads: Array) -> dict[str, Array]:
        """For gaps in order: how much of each, up to the launch that ended it, was in each kind."""
        found = dict.fromkeys(KINDS, repeat(0, len(starts)))
        pieces, so_far = [], repeat(0, len(starts))
        for kind, calls in self._calls.items() if len(starts) else ():
            pieces.append(_in_gaps(calls, starts, launches))
            if kind == "compile_ns" and self._compiling:
                rows = self._compiling.around(threads, launches)
                pieces.append(
                    (np.maximum(calls["start"][rows], starts)[rows >= 0], launches[rows >= 0])
                )
            begins, ends = map(np.concatenate, zip(*pieces))
            order = np.argsort(begins, kind="stable")
            union = Union().add(begins[order], ends[order])
            covered = union.before(launches) - union.before(starts)
            found[kind], so_far = covered - so_far, covered
        return found

"""The work that other processes kept, and did for a request: batches, and requests with its id."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from ge_prof._in_process._fast import id_hash
from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.requests.phases import aliases_of
from ge_prof.analysis._store.monitor.files import MonitorFiles
from ge_prof.analysis._store.window import Window

OUR_ID = re.compile(r"(\d+)-\d+")
EARLIER_NS = 600 * 10**9  # a step that a request was in may have begun before it
SLACK_NS = 10**6  # between two processes' readings of the wall clock

Found = tuple[MonitorFiles, Entry]


def end_of(work: Entry) -> int:
    return int(work["start_ns"] + work["duration_ns"])


def _given_id(monitor: MonitorFiles, work: Entry) -> str | None:
    given: str | None = work.get("id")
    ours = OUR_ID.fullmatch(given or "")
    return None if ours and int(ours[1]) == monitor.pid else given


def _candidates(sources: Sources, requests: list[Found]) -> Iterator[Found]:
    """Only those that overlap one of the requests are parsed."""
    ordered = sorted((work for _, work in requests), key=lambda work: work["start_ns"])
    starts, reached = [x["start_ns"] for x in ordered], list(accumulate(map(end_of, ordered), max))
    owners = defaultdict(set)
    for monitor, work in requests:
        owners[work["id"].encode()].add(monitor)
    for monitor in sources.all_monitors:
        yield from ((monitor, one) for one in monitor.running)
        for kept in monitor.kept(Window(starts[0] - EARLIER_NS, reached[-1])):
            if kept.is_joined or kept.entry or owners.get(kept.id, {monitor}) != {monitor}:
                before = bisect_left(starts, kept.start_ns + kept.duration_ns)
                if (
                    before
                    and reached[before - 1] > kept.start_ns
                    and (other := monitor.parse(kept))
                ):
                    yield monitor, other


def _overlaps(one: Entry, other: Entry) -> bool:
    return bool(one["start_ns"] < end_of(other) and other["start_ns"] < end_of(one))


def _is_within(inner: Entry, outer: Entry) -> bool:
    """A worker may go on after its caller has given up, which only the worker can tell. And one
    of the same route may be a retry."""
    has_begun = outer["start_ns"] - SLACK_NS <= inner["start_ns"] < end_of(outer)
    is_shorter = (
        end_of(inner) <= end_of(outer) + SLACK_NS and inner["duration_ns"] < outer["duration_ns"]
    )
    is_its_part = inner.get("is_joined") or (is_shorter and inner.get("name") != outer.get("name"))
    return bool(has_begun and not outer.get("is_joined") and is_its_part)


class Joins:
    def __init__(self, sources: Sources, found: list[Found]) -> None:
        self.requests = [
            (monitor, work)
            for monitor, work in found
            if work["kind"] == "request"
            and "raw_ns" in work
            and (_given_id(monitor, work) or "note" in work)
        ]
        self._by_id: dict[str, list[Found]] = defaultdict(list)
        self._by_hash: dict[int, list[Found]] = defaultdict(list)
        self._batches: dict[MonitorFiles, list[Found]] = defaultdict(list)
        for monitor, work in _candidates(sources, self.requests) if self.requests else ():
            if work["kind"] == "request" and "id" in work:
                self._by_id[work["id"]].append((monitor, work))
            for number in set(work.get("ids", ())):
                self._by_hash[number].append((monitor, work))
            if "ids" in work:
                self._batches[monitor].append((monitor, work))

    def elsewhere(self, monitor: MonitorFiles, request: Entry) -> list[Found]:
        """A batch that a worker's request encloses is among that request's own parts."""
        if not (given := _given_id(monitor, request)):
            return []
        inner = [x for x in self._by_id[given] if x[0] is not monitor and _is_within(x[1], request)]
        known = [(monitor, request), *inner]
        return inner + [
            (other, batch)
            for other, batch in self._by_hash[id_hash(given)]
            if _overlaps(batch, request)
            and not any(other is x and _overlaps(batch, work) for x, work in known)
        ]

    def steps(self, request: Entry) -> list[Found]:
        """All that overlapped it, of the engines that are known to have served it."""
        own = (x for number in aliases_of(request) for x in self._by_hash[number])
        engines = dict.fromkeys(monitor for monitor, step in own if _overlaps(step, request))
        return [x for engine in engines for x in self._batches[engine] if _overlaps(x[1], request)]

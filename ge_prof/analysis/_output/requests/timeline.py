"""Shares a request's time out among its spans, so that no moment is counted twice."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.evidence import is_in_a_stall, overlap, waits_for_work

# Where two overlap, the time goes to the earlier here. What is the request's own is known to have
# kept it; what is shared only may have.
ORDER = [
    ("cpu", "stopped"),
    ("gc", "shared"),
    ("cpu", "throttled"),
    ("cpu", "no core"),
    ("gil", "own"),
    ("load", "own"),
    ("execution", "own"),
    ("device", "own"),
    ("elsewhere", "own"),
    ("code", "waited"),
    ("code", "ran"),
    ("load", "in a stall"),
    ("event_loop", "other"),
    ("execution", "in a stall"),
    ("range", "own"),
    ("event_loop", "own"),
    ("event_loop", "shared"),
    ("queue", "own"),
    ("prefill", "own"),
    ("decode", "own"),
    ("load", "other"),
    ("load", "shared"),
    ("execution", "shared"),
]
CALLS = ("execution", "load", "device")  # within which its thread is known to be
RANKS = {kind: rank for rank, kind in enumerate(ORDER)}

Claim = tuple[Entry, float, "Entry | None"]  # and the sample that the time was seen in, if any


def _rank(span: Entry, stalls: list[Entry]) -> int | None:
    """A load, or a batcher's execution, that fills a stall says more than the stall does."""
    kind, whose = span["kind"], span["whose"]
    may_stall = (kind == "load" and whose != "own") or (kind, whose) == ("execution", "shared")
    if may_stall and is_in_a_stall(span, stalls):
        return RANKS[kind, "in a stall"]
    if kind == "code":
        return None if span["is_inside"] else RANKS[kind, span["state"]]
    return RANKS.get((kind, span["text"] if kind == "cpu" else whose))


def density(span: Entry, duration_ns: int) -> float:
    """A span that stands for several was at work for only a part of its length."""
    length = overlap(span, {"at_ns": 0, "for_ns": duration_ns})
    busy = span.get("busy_ns")
    return min(busy / length, 1) if isinstance(busy, (int, float)) and length > 0 else 1


def _stands_for(span: Entry, code: Entry) -> bool:
    """Whether time that was seen in `code` is better known as this span's."""
    if span["kind"] in ("range", "event_loop"):
        return bool(span["whose"] == "own")
    is_awaited = span.get("is_awaited") and code["state"] == "waited"
    return bool(is_awaited and (span["kind"] == "load" or waits_for_work(code)))


def _share_out(present: list[int], spans: list[Entry], densities: list[float]) -> dict[Any, float]:
    """The shares of one stretch of time, by the places of a span and of its sample."""
    shares: dict[Any, float] = defaultdict(float)
    left = {place: densities[place] for place in present}
    taken = inside = 0.0
    asleep = sum(densities[n] for n in present if spans[n].get("state") == "waited")
    for place in present:
        span = spans[place]
        if span["kind"] in ("range", "event_loop") and "times" not in span:
            share = max(densities[place] - taken, 0)  # these enclose other work
        elif span["kind"] == "gc" or (
            span["kind"] == "cpu" and span["text"] == "throttled" and "times" not in span
        ):
            share = max(min(densities[place], 1 - taken - asleep), 0)  # which hold up no sleeper
        else:
            is_own_work = span["kind"] in CALLS and span["whose"] == "own"
            share = max(min(left[place] - inside * is_own_work, 1 - taken), 0)
        taken += share
        inside += share * bool(span.get("is_inside"))
        hosts = [n for n in present if span["kind"] == "code" and _stands_for(spans[n], span)]
        for host in sorted(hosts, key=lambda n: (spans[n]["whose"] == "own", spans[n]["for_ns"])):
            moved = min(share, left[host])
            shares[host, place] += moved
            left[host] -= moved
            share -= moved
        shares[place, None] += share
    return shares


def claims(spans: list[Entry], duration_ns: int) -> list[Claim]:
    stalls = [x for x in spans if x["kind"] == "event_loop" and x["whose"] != "own"]
    ranks = ((_rank(x, stalls), "times" in x, x["for_ns"], n) for n, x in enumerate(spans))
    ordered = [spans[n] for *_, n in sorted(rank for rank in ranks if rank[0] is not None)]
    densities = [density(span, duration_ns) for span in ordered]
    ends = [(x["at_ns"], x["at_ns"] + x["for_ns"]) for x in ordered]
    times = sorted({min(max(edge, 0), duration_ns) for edges in ends for edge in edges})
    claimed: dict[Any, float] = {(place, None): 0.0 for place in range(len(ordered))}
    for start, end in zip(times, times[1:]):
        present = [n for n, (first, last) in enumerate(ends) if first <= start and end <= last]
        for key, share in _share_out(present, ordered, densities).items():
            claimed[key] = claimed.get(key, 0) + share * (end - start)
    return [
        (ordered[place], ns, None if sample is None else ordered[sample])
        for (place, sample), ns in claimed.items()
    ]

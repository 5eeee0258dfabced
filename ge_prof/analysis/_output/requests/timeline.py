"""Shares a request's time out among its spans, so that no moment is counted twice."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.evidence import is_in_a_stall, waits_for_work
from ge_prof.analysis._output.requests.intervals import ends_at, overlap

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

Stretch = tuple[int, int]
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


def _share_out(spans: list[Entry], densities: dict[int, float]) -> dict[Any, float]:
    """The shares of one stretch of time, by the places of a span and of its sample."""
    shares: dict[Any, float] = defaultdict(float)
    present, left = sorted(densities), dict(densities)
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


def _densities(
    spans: list[Entry], stretches: list[Stretch], duration_ns: int
) -> list[dict[int, float]]:
    """For each stretch, those of the spans that are present, by their places. A sample that came
    and went has its time where shorter ones leave room."""
    found: list[dict[int, float]] = [{} for _ in stretches]
    room = [1.0] * len(stretches)
    for place, span in sorted(enumerate(spans), key=lambda item: item[1]["for_ns"]):
        first, last = span["at_ns"], ends_at(span)
        within = {n: b - a for n, (a, b) in enumerate(stretches) if first <= a and b <= last}
        if "times" not in span:
            for n in within:
                found[n][place] = density(span, duration_ns)
            continue
        share = min(span["busy_ns"] / max(sum(room[n] * ns for n, ns in within.items()), 1), 1)
        for n in within:
            found[n][place] = room[n] * share
            room[n] -= found[n][place]
    return found


def claims(spans: list[Entry], duration_ns: int) -> list[Claim]:
    stalls = [x for x in spans if x["kind"] == "event_loop" and x["whose"] != "own"]
    ranks = ((_rank(x, stalls), "times" in x, x["for_ns"], n) for n, x in enumerate(spans))
    ordered = [spans[n] for *_, n in sorted(rank for rank in ranks if rank[0] is not None)]
    edges = (edge for x in ordered for edge in (x["at_ns"], ends_at(x)))
    times = sorted({min(max(edge, 0), duration_ns) for edge in edges})
    stretches = list(zip(times, times[1:]))
    claimed: dict[Any, float] = {(place, None): 0.0 for place in range(len(ordered))}
    for (start, end), densities in zip(stretches, _densities(ordered, stretches, duration_ns)):
        for key, share in _share_out(ordered, densities).items():
            claimed[key] = claimed.get(key, 0) + share * (end - start)
    return [
        (ordered[place], ns, None if sample is None else ordered[sample])
        for (place, sample), ns in claimed.items()
    ]

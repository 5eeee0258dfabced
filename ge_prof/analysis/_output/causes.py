"""Divides a kept request's time among the work that overlapped it, so that the parts add up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

LEAST_SHARE_OF_HINT = 0.5
# Where two overlap, the time goes to the earlier here. The first stops every thread. What is the
# request's own is known to have kept it; what is shared only may have. The rest explain nothing.
ORDER = [
    ("gc", "shared"),
    ("load", "own"),
    ("execution", "own"),
    ("load", "in a stall"),
    ("event_loop", "other"),
    ("execution", "in a stall"),
    ("range", "own"),
    ("event_loop", "own"),
    ("event_loop", "shared"),
    ("load", "other"),
    ("load", "shared"),
    ("execution", "shared"),
]
RANKS = {kind: rank for rank, kind in enumerate(ORDER)}

Entry = dict[str, Any]


def _overlap(one: Entry, other: Entry) -> int:
    start = max(one["at_ns"], other["at_ns"])
    return int(min(one["at_ns"] + one["for_ns"], other["at_ns"] + other["for_ns"]) - start)


def _rank(span: Entry, stalls: list[Entry]) -> int | None:
    """A load, or a batcher's execution, that fills a stall says more than the stall does."""
    may_stall = span["kind"] == "load" or (span["kind"], span["whose"]) == ("execution", "shared")
    if may_stall and span["whose"] != "own":
        within = sum(max(_overlap(span, stall), 0) for stall in stalls)
        if 2 * within > span["for_ns"] + min(span["at_ns"], 0):
            return RANKS[span["kind"], "in a stall"]
    return RANKS.get((span["kind"], span["whose"]))


def _density(span: Entry, duration_ns: int) -> float:
    """A span that stands for several was at work for only a part of its length."""
    length = _overlap(span, {"at_ns": 0, "for_ns": duration_ns})
    busy = span.get("busy_ns")
    return min(busy / length, 1) if isinstance(busy, int) and length > 0 else 1


def _claims(spans: list[Entry], duration_ns: int) -> list[tuple[Entry, float]]:
    stalls = [x for x in spans if x["kind"] == "event_loop" and x["whose"] != "own"]
    ranked = [
        (rank, x["for_ns"], n)
        for n, x in enumerate(spans)
        if (rank := _rank(x, stalls)) is not None
    ]
    ordered = [spans[n] for *_, n in sorted(ranked)]
    densities = [_density(span, duration_ns) for span in ordered]
    edges = {
        min(max(x["at_ns"] + side, 0), duration_ns) for x in ordered for side in (0, x["for_ns"])
    }
    claimed, times = [0.0] * len(ordered), sorted(edges)
    for start, end in zip(times, times[1:]):
        taken = 0.0
        for place, (span, density) in enumerate(zip(ordered, densities)):
            if span["at_ns"] <= start and end <= span["at_ns"] + span["for_ns"]:
                # Ranges and stalls enclose other work, and the rest follow one another.
                encloses = span["kind"] in ("range", "event_loop")
                share = max(density - taken, 0) if encloses else min(density, 1 - taken)
                claimed[place] += share * (end - start)
                taken += share
    return list(zip(ordered, claimed))


def parts_of(work: Entry, name_of: Callable[[Entry], str | None]) -> list[Entry]:
    """The longest first. Their durations add up to the work's."""
    duration_ns, spans = work["duration_ns"], work["spans"]
    if work["kind"] != "request":
        itself = {"whose": "own", "at_ns": 0, "for_ns": duration_ns}
        is_open = {"open": work["result"] == "unfinished"}
        spans = [x for x in spans if x["kind"] == "gc"] + [work | itself | is_open]
    parts: dict[tuple[Any, ...], Entry] = {}
    for span, claimed in sorted(_claims(spans, duration_ns), key=lambda claim: -claim[1]):
        name = name_of(span) if span["kind"] == "execution" else span.get("text")
        name = "garbage collection" if span["kind"] == "gc" else name
        first = {"kind": span["kind"], "name": name, "duration_ns": 0, "whose": span["whose"]}
        first |= {"shapes": span.get("text") if span["kind"] == "execution" else None, "count": 0}
        first |= {
            "offset_ns": max(span["at_ns"], 0),
            "first": False,
            "failed": False,
            "open": False,
        }
        part = parts.setdefault((span["kind"], name, span["whose"]), first)
        part["duration_ns"] += int(claimed)
        part["count"] += span.get("count", 1) if claimed else 0
        part["offset_ns"] = min(part["offset_ns"], max(span["at_ns"], 0))
        part |= {flag: True for flag in ("first", "failed", "open") if span.get(flag)}
        if span.get("open"):
            part["open_ns"] = span["for_ns"] + min(span["at_ns"], 0)
    found = [part for part in parts.values() if part["duration_ns"] or part["open"]]
    if rest := duration_ns - sum(part["duration_ns"] for part in found):
        found.append({"kind": "unknown", "name": None, "duration_ns": rest})
    return sorted(found, key=lambda part: -part["duration_ns"])


def stuck_in(parts: list[Entry]) -> Entry | None:
    """Of the work that is still open, the innermost that is its own; or else another's."""
    found = (part for part in parts if part.get("open"))
    return min(found, key=lambda x: (x["whose"] != "own", x["open_ns"]), default=None)


def busy_meanwhile(work: Entry, name_of: Callable[[Entry], str | None]) -> str | None:
    """A model that other requests kept busy for most of its time. It may have waited for that."""
    whole = {"at_ns": 0, "for_ns": work["duration_ns"]}
    for span in work["spans"]:
        busy = _density(span, work["duration_ns"]) * _overlap(span, whole)
        is_others = (span["kind"], span["whose"]) == ("execution", "other")
        if is_others and busy > LEAST_SHARE_OF_HINT * work["duration_ns"]:
            return name_of(span)
    return None

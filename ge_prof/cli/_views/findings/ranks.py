"""Findings about a rank that holds up the others of its group."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.devices import working
from ge_prof.analysis._output.stragglers import are_of_one_job, widened
from ge_prof.cli._views.device_words import device_name, lengths
from ge_prof.cli._views.findings.finding import LEAST_SHARE, Finding
from ge_prof.cli._views.plain import duration

MOST_RANKS, LEAST_SHARE_OF_ALL, MOST_OUT_OF_STEP = 4, 0.01, 1.05
COMPUTES = "computes for", "Check its share of the work, and its frequency and temperature."
IS_FREE = "is idle for", "Check its host: its input, its CPU cores, and what else runs on them."
UNKNOWN = "Compare its timeline with theirs: ge-prof export --format trace."

Place = tuple[str, int]  # a process, and its device
Peers = dict[str, Counter[Place]]


class Excess(NamedTuple):
    ns: int
    verb: str
    advice: str


def _excesses(counts: Counter[Place], devices: dict[Place, Entry]) -> dict[Place, Excess]:
    """The captures may differ in length, so each figure is taken for one collective. Ranks keep
    in step, so if the time for one differs, the captures cover different work."""
    found: dict[Place, Excess] = {}
    paces = [lengths(devices[place])[1] / n for place, n in counts.items()]
    if max(paces) > MOST_OUT_OF_STEP * min(paces):
        return found
    computing = {place: devices[place]["computing_ns"] / n for place, n in counts.items()}
    free = {place: lengths(devices[place])[0] / n for place, n in counts.items()}
    for figures, words in ((free, IS_FREE), (computing, COMPUTES)):
        worst = max(figures, key=figures.__getitem__)
        usual = statistics.median(ns for place, ns in figures.items() if place != worst)
        ns = round((figures[worst] - usual) * counts[worst])
        least = max(
            LEAST_SHARE * usual * counts[worst], LEAST_SHARE_OF_ALL * lengths(devices[worst])[1]
        )
        if ns >= least:
            found[worst] = max(Excess(ns, *words), found.get(worst, Excess(0, *words)))
    return found


def _of_group(
    group: str, counts: Counter[Place], devices: dict[Place, Entry], late: Entry | None
) -> Iterator[tuple[Place, Finding]]:
    """A rank that the others are seen to wait for is the only one to blame."""
    excesses = _excesses(counts, devices) if counts else {}
    for place in [(late["process"], late["device"])] if late else excesses:
        name, excess = device_name(devices[place], is_inner=True), excesses.get(place)
        more = (
            excess and f"{excess.verb} {duration(excess.ns)} longer than they do. {excess.advice}"
        )
        if late:
            ns = late["lag_ns"] * late["count"]
            text = f"the other ranks wait {duration(late['lag_ns'])} a collective for {name}. "
            text += f"It {more}" if more else UNKNOWN
        else:
            ns, text = excesses[place].ns, f"{name} is slower than the other ranks: it {more}"
        yield place, Finding("slow_rank", f"In group {group}, {text}", ns)


def peers(summary: Entry) -> Peers:
    """For each group, how many collectives each of its ranks ran; if they are of one job."""
    counts: Peers = defaultdict(Counter)
    members: dict[str, dict[Place, Entry]] = defaultdict(dict)
    places = {(x["process"], x["device"]) for x in working(summary)}
    for entry in summary["collectives"]:
        if (group := entry["group"]) and (place := (entry["process"], entry["device"])) in places:
            counts[group][place] += entry["count"]
            members[group][place] = widened(members[group].get(place, entry), entry)
    return {
        x: n if are_of_one_job([*members[x].values()]) else Counter() for x, n in counts.items()
    }


def findings(summary: Entry) -> Iterator[Finding]:
    devices = {(x["process"], x["device"]): x for x in working(summary)}
    late = {x["group"]: x for x in summary["stragglers"] if (x["process"], x["device"]) in devices}
    found = [
        pair
        for group, counts in peers(summary).items()
        for pair in _of_group(group, counts, devices, late.get(group))
    ]
    worst = dict(sorted(found, key=lambda pair: pair[1].duration_ns or 0))
    yield from sorted(worst.values(), key=lambda x: -(x.duration_ns or 0))[:MOST_RANKS]

"""Corrects samples for what sampling cannot see: the time between two, and before and after all."""

from __future__ import annotations

from itertools import product

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.intervals import ends_at, overlap

SLEEPS = ("locked", "slept", "disk", "paging")
HINDRANCES = ("no_core", "throttled", "gil")
MOST_ASSUMED = 0.25


def _out_of_place(sample: Entry) -> dict[str, int]:
    return {name: sample["times"][name] for name in (["ran"] if sample["is_asleep"] else SLEEPS)}


def _running_apart_from_sleep(samples: list[Entry]) -> list[Entry]:
    """A sample has all that its thread did since the last. Where that went to and fro, its running
    belongs to the lines at which it was found running, and its sleep to the others. A sample took
    part in that as far as it has time of the other kind."""
    found = [x | {"times": dict(x["times"])} for x in samples]
    own = [(x, _out_of_place(x)) for x in found if x["place"] == "thread" and x["stack"]]
    for giver, times in own:
        takers = [
            (x, weight)
            for x, theirs in own
            if (weight := sum(theirs.values()))
            and x["is_asleep"] != giver["is_asleep"]
            and x["is_inside"] == giver["is_inside"]
            and overlap(x, giver) > 0
        ]
        total = sum(weight for _, weight in takers)
        for (taker, weight), (name, ns) in product(takers, times.items()):
            taker["times"][name] += ns * weight // total
            giver["times"][name] -= ns * weight // total
    return found


def _to_the_end(work: Entry, samples: list[Entry]) -> list[Entry]:
    """One that has lasted long is taken to have lasted through the short time after it, but for
    what the work usually takes."""
    if not (last := max(samples, key=ends_at, default=None)):
        return samples
    more_ns = work["duration_ns"] - (work["usual_ns"] or 0) - ends_at(last)
    length_ns = sum(last["times"].values())
    if not 0 < more_ns <= MOST_ASSUMED * length_ns:
        return samples
    times = {name: ns + ns * more_ns // length_ns for name, ns in last["times"].items()}
    longer = last | {"times": times, "for_ns": last["for_ns"] + more_ns}
    return [longer if sample is last else sample for sample in samples]


def before_the_first(work: Entry, samples: list[Entry]) -> list[Entry]:
    """Work that was mostly kept from running is taken to have been so before it was overdue too,
    but for the time that it usually takes."""
    own = [x["times"] for x in samples if x["place"] == "thread"]
    times = {name: sum(x[name] for x in own) for name in ("ran", *SLEEPS, *HINDRANCES)}
    known_ns, kind = sum(times.values()), max(HINDRANCES, key=times.__getitem__)
    if not work.get("usual_ns") or 2 * times[kind] <= known_ns:
        return []
    first_ns = min(x["at_ns"] for x in samples)
    excess_ns = work["duration_ns"] - work["usual_ns"] - sum(times[name] for name in HINDRANCES)
    earliest = max(
        (x for x in samples if x["at_ns"] <= 2 * first_ns), key=lambda x: x["times"][kind]
    )
    ns = min(first_ns * times[kind] // known_ns, excess_ns)
    if ns <= 0 or not earliest["times"][kind]:
        return []
    return [
        earliest | {"at_ns": 0, "for_ns": first_ns, "times": dict.fromkeys(own[0], 0) | {kind: ns}}
    ]


def corrected(work: Entry) -> list[Entry]:
    return _to_the_end(work, _running_apart_from_sleep(work.get("samples", [])))

"""Corrects samples for what sampling cannot see: the time between two, and before and after all."""

from __future__ import annotations

from collections.abc import Iterable

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.intervals import ends_at, overlap

SLEEPS = ("locked", "slept", "disk", "paging")
HINDRANCES = ("no_core", "throttled", "gil")
MOST_ASSUMED, LONGEST_STEP_NS = 0.25, 30 * 10**6


def _length(samples: Iterable[Entry]) -> int:
    return sum(sum(sample["times"].values()) for sample in samples)


def _move(giver: Entry, takers: list[Entry], names: Iterable[str], share: float = 1) -> None:
    lengths = [_length([taker]) for taker in takers]
    for name in names if any(lengths) else ():
        ns = int(giver["times"][name] * share)
        giver["times"][name] -= ns
        for taker, length in zip(takers, lengths):
            taker["times"][name] += ns * length // sum(lengths)


def _sort_running_from_sleeping(samples: list[Entry]) -> None:
    """A sample has all that its thread did since the last. Where that went to and fro, its running
    belongs to the lines at which it was found running, and its sleep to the others."""
    own = [x for x in samples if x["place"] == "thread" and x["stack"]]
    for one in own:
        takers = [x for x in own if x["is_asleep"] != one["is_asleep"] and overlap(x, one) > 0]
        takers = [x for x in takers if x["is_inside"] == one["is_inside"]]
        _move(one, takers, ["ran"] if one["is_asleep"] else SLEEPS)


def _find_unnoticed_answers(work: Entry, samples: list[Entry]) -> None:
    """A loop that is full of short steps takes one turn to notice that an answer has come, and
    another to run its task. Only the second is seen, so the first is taken to be as long."""
    stalls = (x for x in work["spans"] if x["kind"] == "event_loop")
    if any(x.get("busy_ns", x["for_ns"]) > LONGEST_STEP_NS * x.get("count", 1) for x in stalls):
        return
    for wait in (x for x in samples if x["place"] == "waiting" and x["stack"]):
        held = [x for x in samples if x["place"] == "held" and x["stack"] == wait["stack"]]
        held = [x for x in held if overlap(x, wait) > 0]
        if wait["stack"][-1]["function"] != "sleep":  # whose end is known
            _move(wait, held, wait["times"], min(_length(held) / max(_length([wait]), 1), 1))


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
    samples = [x | {"times": dict(x["times"])} for x in work.get("samples", [])]
    if samples:
        _sort_running_from_sleeping(samples)
        _find_unnoticed_answers(work, samples)
    return _to_the_end(work, samples)

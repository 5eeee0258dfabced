"""Each worker's start-up: from its process's start to the end of its first run of loads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._store.journal import Journal

LONGEST_PAUSE_NS = 10 * 10**9  # a load after a longer one is not part of the start-up


def _end(step: Entry) -> int:
    return int(step["start_ns"] + (step["duration_ns"] or 0))


def _first_steps(steps: list[Entry]) -> list[Entry]:
    kept: list[Entry] = []
    loaded, reached = set(), steps[0]["start_ns"]
    for step in steps:
        if step["start_ns"] - reached > LONGEST_PAUSE_NS:
            break
        if (
            step["result"] in ("device", "step") or step["name"] not in loaded
        ):  # or else it is a swap
            kept.append(step)
            reached = max(reached, _end(step))
        if step["result"] == "ok":
            loaded.add(step["name"])
    return kept


def _start_up(began_ns: int | None, steps: list[Entry]) -> Entry:
    start = reached = min(began_ns or steps[0]["start_ns"], steps[0]["start_ns"])
    outside = 0
    for step in steps:
        outside += max(step["start_ns"] - reached, 0)
        reached = max(reached, _end(step))
    return {
        "start_ns": start,
        "is_from_process_start": began_ns is not None,
        "duration_ns": reached - start,
        "outside_ns": outside,
        "steps": steps,
    }


def other_steps(journals: list[Journal]) -> list[Entry]:
    return [
        {
            "host": journal.host,
            "pid": journal.pid,
            "process": journal.token,
            "name": event.get("name"),
        }
        | {"start_ns": event["time_ns"], "duration_ns": event.get("duration_ns")}
        for journal in journals
        for event in journal.events
        if event["event"] == "start_step"
    ]


def start_ups(
    loads: list[Entry], device_opens: list[Entry], others: Sequence[Entry] = ()
) -> list[Entry]:
    workers, began = defaultdict(list), {x["process"]: x["process_start_ns"] for x in loads}
    named = [(x, x["model"] or str(x["model_id"]), x["result"]) for x in loads]
    named += [(x, f"{x['call']}({x['device']})", "device") for x in device_opens]
    named += [(x, str(x["name"]), "step") for x in others]
    for row, name, result in sorted(named, key=lambda item: item[0]["start_ns"]):
        times = {key: row[key] for key in ("start_ns", "duration_ns")}
        step = {"name": name, "result": result} | times
        workers[row["host"], row["pid"], row["process"]].append(step)
    return [
        {"host": host, "pid": pid} | _start_up(began.get(process), _first_steps(steps))
        for (host, pid, process), steps in workers.items()
    ]

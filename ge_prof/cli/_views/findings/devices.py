"""Findings about each device: why it is idle, what it waits for, and its clock."""

from __future__ import annotations

from collections.abc import Iterator

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.devices import working
from ge_prof.cli._views.device_words import LEAST_IDLE, device_name, lengths, period
from ge_prof.cli._views.findings.finding import LEAST_SHARE, Finding
from ge_prof.cli._views.findings.ranks import Peers, peers
from ge_prof.cli._views.plain import duration

MOST_DEVICES = 4  # with one kind of finding
LONG_NS, LEAST_SHARE_IF_LONG = 10**7, 0.01
CAUSES = {
    "launch_ns": (
        "waiting for launches",
        "If requests were waiting, the host is too slow: batch them, prepare the next input while "
        "the device runs, or run the model as one graph.",
    ),
    "sync_ns": (
        "while the host was in synchronising calls",
        "Wait less often: queue more work before each wait. In torch, .item() and .cpu() wait too.",
    ),
    "copy_or_event_ns": (
        "in copies and events",
        "Copy on a second stream, or keep the data on the device.",
    ),
    "other_ns": (
        "for no cause that the capture shows",
        "Look at the longest gaps in the timeline: ge-prof export --format trace.",
    ),
    "unfinished_ns": ("after a task that never ended", "See the unfinished tasks."),
}
MANY_COLLECTIVES, SHORT_COLLECTIVE_NS = 20, 200_000
FOR_ONE_RANK = "That includes waiting for others, so give report the captures of all ranks."
NOT_EXPORTED = "for causes that this file lacks. Give report the capture itself, or its database."
CALLS = {
    "blocking_copy": (
        "was in copies that block it",
        "Copy asynchronously from page-locked memory, while the device works on the last input.",
    ),
    "allocation": ("allocated or freed memory", "Allocate buffers once, and use them again."),
    "compile": (
        "was in aclopCompile calls, which compile an operator at run time or look it up",
        "Warm up each shape before serving; with torch_npu, call "
        "torch.npu.set_compile_mode(jit_compile=False).",
    ),
}


def _in_calls(device: Entry) -> dict[str, int]:
    """The idle time in each kind of call that is worth a finding of its own."""
    length = lengths(device)[1]
    return {
        kind: ns
        for kind in CALLS
        if (ns := device["idle_in_calls"][f"{kind}_ns"])
        >= length * (LEAST_SHARE_IF_LONG if ns >= LONG_NS else LEAST_SHARE)
    }


def _idle(device: Entry) -> Iterator[Finding]:
    """Each nanosecond is at stake in one finding only."""
    (free, length), name, in_calls = lengths(device), device_name(device), _in_calls(device)
    for kind, ns in in_calls.items():
        did, advice = CALLS[kind]
        text = (
            f"{name}: idle for {duration(ns)}, {ns / length:.0%} of its time, while the host {did}."
        )
        yield Finding(kind, f"{text} {advice}", ns)
    causes: dict[str, int] = dict(device["free_between_operators"])
    causes["unfinished_ns"] = device["unfinished_between_operators_ns"]
    causes["sync_ns"] = device["idle_in_calls"]["sync_ns"]
    causes["other_ns"] -= causes["unfinished_ns"] + causes["sync_ns"]
    causes["launch_ns"] -= sum(in_calls.values())
    if (free := free - sum(in_calls.values())) >= LEAST_IDLE * length:
        cause = max(CAUSES, key=causes.__getitem__)
        share, (how, advice) = causes[cause] / free, CAUSES[cause]
        why = f"{'mostly' if share > 0.5 else 'partly'} {how} ({share:.0%} of that). {advice}"
        yield Finding(
            "synchronisation" if cause == "sync_ns" else "idle",
            f"{name}: idle {'another ' * bool(in_calls)}{free / length:.0%} of {period(device)}, "
            + (NOT_EXPORTED if device["export"] and causes["other_ns"] == free else why),
            free,
        )


def _for_communication(device: Entry, summary: Entry, groups: Peers) -> str:
    place = device["process"], device["device"]
    own = [x for x in summary["collectives"] if (x["process"], x["device"]) == place]
    count, total_ns = (sum(x[key] for x in own) for key in ("count", "total_ns"))
    if total_ns <= device["communication_ns"] / 2:  # as where a long one began before the window
        return FOR_ONE_RANK
    longest_ns = max(x["max_ns"] for x in own)
    text = f"Of its {count:,} collective(s), the longest took {duration(longest_ns)}."
    if any(x["group"] == own[0]["group"] for x in summary["stragglers"]):
        return f"{text} See the slow rank."
    if count >= MANY_COLLECTIVES and total_ns < SHORT_COLLECTIVE_NS * count:
        return f"{text} Most are short, so use fewer and larger ones."
    if ranks := len(groups.get(own[0]["group"], ())):
        return (
            f"{text} None of the {ranks} ranks here is late, so look at any others, and the links."
        )
    return f"{text} {FOR_ONE_RANK}"


def _of_device(device: Entry, summary: Entry, groups: Peers) -> Iterator[Finding]:
    yield from _idle(device)
    length, name = lengths(device)[1], device_name(device)
    if (alone := device["communication_ns"] - device["overlapped_ns"]) >= LEAST_IDLE * length:
        yield Finding(
            "communication",
            f"{name}: {alone / length:.0%} of its time is communication that no computing hides "
            f"({duration(alone)}). {_for_communication(device, summary, groups)}",
            alone,
        )
    if (lost := device["slow_clock_ns"]) >= max(LEAST_SHARE * device["computing_ns"], 1):
        yield Finding(
            "frequency",
            f"{name}: its cores' frequency fell to {device['lowest_mhz']:,} MHz, from "
            f"{device['nominal_mhz']:,}, while operators ran, which cost up to {duration(lost)}. "
            "Check its temperature and power with npu-smi.",
            lost,
        )


def findings(summary: Entry) -> Iterator[Finding]:
    groups = peers(summary)
    found = [x for device in working(summary) for x in _of_device(device, summary, groups)]
    found.sort(key=lambda finding: -(finding.duration_ns or 0))
    for kind in dict.fromkeys(finding.kind for finding in found):
        yield from [finding for finding in found if finding.kind == kind][:MOST_DEVICES]

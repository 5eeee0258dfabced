"""ACL's errors, device memory and where a model ran, in words."""

from __future__ import annotations

from ge_prof.analysis._columns.table import Entry
from ge_prof.cli._views.plain import minute_of, size

CANN, CPU = "CANNExecutionProvider", "CPUExecutionProvider"
MOST_COUNTED = 0xFFFF  # in one request
ASYNCHRONOUS = {
    "to the wait": "at most: asynchronous, timed to its wait",
    "launch only": "launch only: no wait for it was ever seen",
    "only queued": "host time: the call only queues its operators",
    "some launch only": "asynchronous; no wait was seen for some, so those are launch only",
}


def code_words(error: Entry) -> str:
    known = f" ({error['name']}: {error['meaning']})" if error["name"] else ""
    return f"{error['code']}{known}"


def error_words(error: Entry) -> str:
    words: str = f"{error['call']} gave {code_words(error)}"
    words += f" {error['count']:,} times" if error["count"] > 1 else ""
    words += " or more" if error["count"] == MOST_COUNTED else ""
    words += f" in kernel {error['kernel']}" * bool(error["kernel"])
    if error["asked_bytes"]:
        words += f" for {size(error['asked_bytes'])}, with {size(error['held_bytes'])} held"
    return words


def counted_error_words(error: Entry) -> str:
    times = "once" if error["count"] == 1 else f"{error['count']:,} times"
    remedy = f" Remedy: {error['remedy']}." if error["remedy"] else ""
    return f"{error['call']} gave {code_words(error)} {times}.{remedy}"


def memory_words(summary: Entry) -> list[str]:
    growth = [
        f"Pid {x['pid']}: its {x['kind']} memory has grown steadily since "
        f"{minute_of(x['since_ns'])}, by {size(x['bytes_an_hour'])} an hour, "
        f"from {size(x['from_bytes'])} to {size(x['to_bytes'])}."
        for x in summary["memory_growth"]
    ]
    return growth + [
        f"{x['route']}: {x['requests']:,} of its requests have left {size(x['bytes'])} of device "
        f"memory behind, {size(x['bytes'] // x['requests'])} each."
        for x in summary["left_behind"]
    ]


def fallback_words(loads: list[Entry]) -> list[str]:
    fallen = (
        x for x in loads if CANN in (x["asked_providers"] or "") and CANN not in x["providers"]
    )
    places = {(x["model"], x["providers"].partition(",")[0]): None for x in fallen}
    return [
        f"{model} runs on {'the CPU' if first == CPU else first}, though {CANN} was asked for. "
        "Remedy: install onnxruntime-cann in place of onnxruntime, and source CANN's set_env.sh; "
        "ONNX Runtime's warning at the load says what was missing."
        for model, first in places
    ]

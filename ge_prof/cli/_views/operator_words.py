"""What a capture adds to a slow request's words."""

from __future__ import annotations

from ge_prof.analysis._columns.table import Entry
from ge_prof.cli._views.plain import duration, time_of_day

LEAST_SHARE = 0.25


def operator_words(operator: Entry) -> str:
    name = operator["name"] + (
        f" ({operator['type']})" if operator["type"] not in (None, operator["name"]) else ""
    )
    where = " on the AI CPU" * (operator["engine"] == "AI_CPU")
    if operator["stuck"]:
        return f"{name} began{where} and never ended"
    if operator["unfinished"]:  # the log may lack only its last records
        return f"{name} was the last to begin{where}"
    times = f" in {operator['count']:,} runs" * (operator["count"] > 1)
    usually = f", usually {duration(operator['usual_ns'])}" if operator["usual_ns"] else ""
    return f"{name} took {duration(operator['duration_ns'])}{times}{where}{usually}"


def split_words(part: Entry) -> str:
    device, waiting, host = (duration(part[key]) for key in ("device_ns", "waiting_ns", "host_ns"))
    return f"{device} on the device, {waiting} behind other work there, {host} of host time"


def in_brief(part: Entry) -> str:
    """For a part's row."""
    words = list(map(operator_words, part.get("operators", ())[:1]))
    least_ns = LEAST_SHARE * part["duration_ns"]
    for key, what in (("waiting_ns", "behind other work on the device"), ("host_ns", "host time")):
        if part.get(key, 0) > least_ns:
            words.append(f"{duration(part[key])} of it was {what}")
    if not words and "device_ns" in part:
        words.append(f"{duration(part['device_ns'])} of it was on the device")
    return "".join(f"; {one}" for one in words)


def capture_words(capture: Entry) -> str:
    where = f": {capture['folder']}" if capture["folder"] else ""
    return (
        f"At {time_of_day(capture['start_ns'])} pid {capture['pid']} took a capture, since "
        f"{capture['name']} took over {duration(capture['late_ns'])} in {capture['late']} of "
        f"{capture['count']} cases, and usually {duration(capture['usual_ns'])}{where}"
    )

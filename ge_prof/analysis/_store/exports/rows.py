"""The columns of an export's rows, and the vendor's headings for them."""

from __future__ import annotations

import re

TENSORS = [
    f"{way}_{what}" for way in ("input", "output") for what in ("shapes", "types", "formats")
]
TEXTS = ["name", "type", "engine", "state", "hf32", *TENSORS]
# Old names and new, of op_summary and of kernel_details.
HEADINGS = {
    "name": ("Op Name", "Name"),
    "type": ("OP Type", "Type"),
    "engine": ("Task Type", "Accelerator Core"),
    "state": ("OP State",),
    "hf32": ("HF32 Eligible",),
    "start": ("Task Start Time(us)", "Start Time(us)"),
    "bare_start": ("Task Start Time", "Start Time"),
    "duration": ("Task Duration(us)", "Duration(us)"),
    "device": ("Device_id", "Device ID"),
    "stream": ("Stream ID",),
    "task": ("Task ID",),
    "context": ("Context ID",),
    "model_id": ("Model ID",),
    "model": ("Model Name",),
    "step": ("Step ID", "Infer ID"),
    "blocks": ("Block Dim", "Block Num"),
    "mix_blocks": ("Mix Block Dim", "Mix Block Num"),
    "cube_utilization": ("cube_utilization(%)",),
    "cube us": ("aicore_time(us)",),
    "vector us": ("aiv_time(us)",),
    "cube ns": ("aic_total_time",),
    "vector ns": ("aiv_total_time",),
    **{x: (x.replace("types", "data types"),) for x in TENSORS},
}
# A chip with one kind of core gives its counters no prefix.
_COUNTER = re.compile(
    r"(ai[cv])?(?:(mac|vec|scalar|mte[123]|fixpipe)(?:exe)?ratio|(totalcycles)|icachemissrate)"
)


def _plain(heading: str) -> str:
    return re.sub(r"[^a-z0-9]", "", re.sub("[µμ]", "u", heading.lower()))


_COLUMNS = {_plain(heading): name for name, headings in HEADINGS.items() for heading in headings}


def column_of(heading: str) -> str | None:
    if match := _COUNTER.fullmatch(plain := _plain(heading)):
        core = "vector" if match[1] == "aiv" else "cube"
        return f"{core} {match[2] or ('cycles' if match[3] else 'misses')}"
    return _COLUMNS.get(plain)


class BadExport(Exception):
    """Its text follows the file's name."""

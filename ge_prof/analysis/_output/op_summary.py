"""The operators, in the columns and the words of msprof's op_summary.csv.

It follows msprof 26: N/A, 0 for an unknown block count or core time, and a tab after the start
time. It differs in these:
- Task Type is given at L0 too, and so are the counters of a mixed kernel's second core.
- Start and wait times are exact, where msprof's are rounded to 0.25 µs.
- A shape keeps its zeros and its -1. A captured kernel always has its graph's Model ID.
- Mix Block Num and Context ID are there for every chip.
- Only the pipes' counters have columns. Those of other "aic_metrics" are in the table
  `counters`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, Text, text
from ge_prof.analysis._decode import details
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.collectives import communication_of, full_names
from ge_prof.analysis._decode.cores import APART, CORES, PIPES, places_of
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.operators import COLLECTIVE
from ge_prof.analysis._decode.tensors import Signature
from ge_prof.analysis._decode.work import signature_texts, work_of
from ge_prof.analysis._output.lines import Labels, Numbers, render
from ge_prof.analysis._output.table_files import LINE_END, cell, write_lines
from ge_prof.analysis._profile import Profile, reader_of
from ge_prof.analysis._store import abi

ABSENT = b"N/A"
HEADINGS = [
    *[
        "Device_id",
        "Model ID",
        "Task ID",
        "Stream ID",
        "Op Name",
        "OP Type",
        "OP State",
        "Task Type",
    ],
    *[
        "Task Start Time(us)",
        "Task Duration(us)",
        "Task Wait Time(us)",
        "Block Num",
        "Mix Block Num",
    ],
    "HF32 Eligible",
    *(
        f"{way} {what}"
        for way in ("Input", "Output")
        for what in ("Shapes", "Data Types", "Formats")
    ),
    "Context ID",
]
ONE_CORE_PIPES = ("vec", "mac", *PIPES[2:])
ROWS_AT_ONCE = 1 << 15

Field = list["bytes | Labels | Numbers"]


def _texts(column: Text, form: str = "{}") -> Field:
    column = column.trimmed()
    cells = [ABSENT if x is None else cell(form.format(x)) for x in column.labels]
    return [Labels(column.codes, cells)]


def _numbers(values: Array, is_known: Array | None = None, thousandths: bool = False) -> Field:
    is_known = values >= 0 if is_known is None else is_known
    return [Numbers(values, is_known, thousandths), Labels(is_known.view(np.uint8), [ABSENT, b""])]


def _words(bits: Array, *words: bytes) -> Field:
    return [Labels(bits + 1, [ABSENT, *words])]


def _counter_figures(device: Device, work: Table | None) -> dict[str, Array]:
    """By heading. Like the vendor's, they are 0 for an unused core, or one that has no blocks."""

    def of(core: str, name: str) -> Array:
        if work is None:
            return np.zeros(0)
        cores = [core] if device.chip in APART else CORES
        found: Array = np.max([np.zeros(len(work)), *(work[f"{x} {name}"] for x in cores)], axis=0)
        return found

    figures: dict[str, Array] = {}
    has_pipes = "scalar" in places_of(device, "cube")
    if not has_pipes or not device.streams.names(device.pattern("ffts_profile")):
        return figures
    is_apart = device.chip in APART
    for core, prefix in (("cube", "aic_"), ("vector", "aiv_")) if is_apart else (("cube", ""),):
        time, known = of(core, "ns") / 1000, places_of(device, core)
        figures["aiv_time(us)" if core == "vector" else "aicore_time(us)"] = time
        figures[f"{prefix}total_cycles"] = of(core, "cycles")
        for pipe in (pipe for pipe in (PIPES if is_apart else ONE_CORE_PIPES) if pipe in known):
            name = f"{prefix}{pipe}" if is_apart or "misses" in known else f"{pipe}_exe"
            figures |= {f"{name}_time(us)": of(core, pipe) * time, f"{name}_ratio": of(core, pipe)}
        if "misses" in known:
            figures[f"{prefix}icache_miss_rate"] = of(core, "misses")
    if is_apart:
        figures["cube_utilization(%)"] = (
            np.zeros(0) if work is None else np.maximum(work["cube_utilization"], 0)
        )
    else:
        moving, *computing = (of("cube", pipe).round(3) for pipe in ("mte2", "vec", "mac"))
        most = np.maximum(*computing)
        figures["memory_bound"] = moving / np.where(most > 0, most, np.inf)
    return figures


def _names(capture: Capture, device: Device, work: Table) -> Text:
    names, rows = text(work, "op_name"), np.flatnonzero(work["collective"] >= 0)
    if not len(rows) or not (communication := communication_of(capture, device)):
        return names
    full, codes = (
        full_names(communication.collectives[work["collective"][rows]]),
        names.codes.copy(),
    )
    codes[rows] = len(names.labels) + full.codes
    return Text.coded(codes, names.labels + full.labels)


def _lines(capture: Capture, device: Device, work: Table, more: list[str]) -> list[bytes]:
    packed, is_kernel = work["details"], work["role"] != COLLECTIVE
    tensors = signature_texts(capture, work, *Signature._fields)
    fields: list[Field] = [
        _numbers(work["device"]),
        _numbers(np.where(work["model_id"] < 0, abi.MSPROF_NO_MODEL, work["model_id"])),
        *(_numbers(work[name]) for name in ("task", "stream")),
        _texts(_names(capture, device, work)),
        _texts(text(work, "op_type")),
        _words(details.bit(packed, details.DYNAMIC_BIT), b"static", b"dynamic"),
        _texts(text(work, "task_type")),
        [
            Numbers(work["start_ns"], thousandths=True),
            b"\t",
        ],  # which a spreadsheet then keeps whole
        *(_numbers(work[name], thousandths=True) for name in ("duration_ns", "wait_ns")),
        _numbers(work["blocks"]),
        _numbers(work["blocks"] * details.multipliers(packed), is_kernel),
        _words(details.bit(packed, details.HF32_BIT), b"NO", b"YES"),
        *(_texts(x, '"{}"' if "shapes" in name else "{}") for name, x in tensors.items()),
        _numbers(work["context"]),
    ]
    figures = _counter_figures(device, work)
    has_record = (work["cube cycles"] > 0) | (work["vector cycles"] > 0)
    for heading in more:
        is_whole = heading.endswith("cycles")
        values = figures.get(heading, np.zeros(len(work))) * (1 if is_whole else 1000)
        values = np.rint(np.minimum(values, 2.0**62)).astype(np.int64)
        fields.append(_numbers(values, has_record & (heading in figures), not is_whole))
    parts = [part for field in fields for part in (*field, b",")]
    return render(len(work), [*parts[:-1], LINE_END.encode()])


def write_op_summary(
    profile: Profile, path: Path, progress: Callable[[float], object] = float
) -> int:
    """Returns the number of rows. Chips that have other counters add their own columns."""
    reader, count = reader_of(profile), 0
    devices = (device for capture in reader.sources.captures for device in capture.devices)
    more = list(
        dict.fromkeys(name for device in devices for name in _counter_figures(device, None))
    )

    def pieces() -> Iterator[bytes]:
        nonlocal count
        for capture in reader.captures(progress):
            for device in capture.devices:
                for work in work_of(capture, device, with_tensors=True):
                    work = reader.chosen(work[work["role"] <= COLLECTIVE], "start_ns", "model")
                    count += len(work)
                    for at in range(0, len(work), ROWS_AT_ONCE):
                        yield from _lines(capture, device, work[at : at + ROWS_AT_ONCE], more)

    write_lines(HEADINGS + more, pieces(), path)
    return count

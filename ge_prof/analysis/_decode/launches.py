"""What the host says of each task that it sent to a device: its operator and its model."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import Intervals, Timeline, take
from ge_prof.analysis._columns.table import Array, Text
from ge_prof.analysis._decode.host import Host, info_layout
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.records import select

TRACK = info_layout(abi.MsprofCompactInfo, abi.MsprofRuntimeTrack)
NODE = info_layout(abi.MsprofCompactInfo, abi.MsprofNodeBasicInfo)
WIDE_STREAMS = info_layout(abi.MsprofCompactInfo, {"wide": ("u1", 24)})
MAX_CONTEXTS = 55
CONTEXTS = info_layout(
    abi.MsprofAdditionalInfo,
    {"opName": ("<u8", 24), "count": ("<u4", 32), "ids": (f"({MAX_CONTEXTS},)<u4", 36)},
)
ENGINES = (
    "AI_CORE AI_CPU AI_VECTOR_CORE WRITE_BACK MIX_AIC MIX_AIV FFTS_PLUS DSA_SQE DVPP HCCL FUSION"
)
FFTS_PLUS = 6
DEVICE_MASK, DPU = 0xFFF, 1
FLIP = "FLIP_TASK"
NO_TEXT = 0


def engine_name(number: int) -> str | None:
    names = ENGINES.split()
    return None if number < 0 else names[number] if number < len(names) else str(number)


def _runs_an_operator(kind: str | None) -> bool:
    """Copies, events and the like may be sent during a launch too. A bare number is not known."""
    return kind is not None and (
        kind.startswith(("KERNEL", "FFTS_PLUS", "STARS_COMMON")) or kind.isdigit()
    )


class Operators(NamedTuple):
    name_id: Array
    type_id: Array
    engine: Array
    is_listed: Array  # a sub-task that the host says is an operator


class Launches:
    """Each column has one row for each task_track record."""

    def __init__(self, host: Host) -> None:
        self._host = host
        records = host.records("compact", "task_track", TRACK)
        self._records = records = select(records, records["deviceId"] >> 12 != DPU)
        self.device = records["deviceId"] & DEVICE_MASK
        self.stream, self.task = records["streamId"], records["taskId"]
        self._thread, self.stamp = records["threadId"].copy(), records["timeStamp"].copy()
        self.kind = Text.named(
            records["taskType"], lambda n: host.type_name(abi.MSPROF_LEVEL_RUNTIME, n)
        )
        self.is_flip = self.kind.where(lambda kind: kind == FLIP)
        self.is_operator = self.kind.where(_runs_an_operator)
        self.kernel_id = records["kernelName"]

    @cached_property
    def has_wide_streams(self) -> bool:
        return bool(self._host.records("compact", "expand_stream_spec", WIDE_STREAMS)["wide"].any())

    def _spans(self, level: int, name: str) -> tuple[Intervals, Array]:
        spans = self._host.spans
        rows = spans.rows_named(level, name)
        return Intervals(spans.thread[rows], spans.begin[rows], spans.end[rows]), spans.item[rows]

    @cached_property
    def _launch_spans(self) -> tuple[Intervals, Array]:
        return self._spans(abi.MSPROF_LEVEL_NODE, "launch")

    def _launch_around(self, records: Array) -> Array:
        return self._launch_spans[0].around(records["threadId"].copy(), records["timeStamp"].copy())

    @cached_property
    def launch(self) -> Array:
        """The launch span in which the task was sent, or -1."""
        return np.where(
            self.is_operator, self._launch_spans[0].around(self._thread, self.stamp), -1
        )

    @cached_property
    def model_id(self) -> Array:
        """A static model sends its tasks while it loads, and a dynamic one while it executes."""
        ids = np.full(len(self.stamp), abi.MSPROF_NO_MODEL, np.uint32)
        for name in ("ModelLoad", "ModelExecute"):
            intervals, items = self._spans(abi.MSPROF_LEVEL_MODEL, name)
            if len(items):
                rows = intervals.around(self._thread, self.stamp)
                ids = np.where(rows >= 0, items[rows].astype(np.uint32), ids)
        return ids

    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        """The node records that lie in a launch, and that launch. A graph's own says nothing."""
        nodes = self._host.records("compact", "node_basic_info", NODE)
        launches = self._launch_around(nodes)
        wanted = (launches >= 0) & (nodes["taskType"] != FFTS_PLUS)
        return select(nodes, wanted), launches[wanted]

    def _context_records(self, launches: Array, contexts: Array) -> tuple[Array, Array]:
        """Which sub-tasks a context record lists, and the name it gives them, or NO_TEXT."""
        records = self._host.records("additional", "context_id_info", CONTEXTS)
        owners = self._launch_around(records)
        listed = np.arange(MAX_CONTEXTS) < np.where(owners >= 0, records["count"], 0)[:, None]
        rows, places = np.nonzero(listed)
        keys = owners[rows] << 32 | records["ids"][rows, places]
        zeros = np.zeros(len(launches), np.int8)
        found = Timeline(keys, np.zeros(len(keys), np.int8)).latest(
            launches << 32 | contexts, zeros, or_first=True
        )
        names = np.where(self._host.has_texts(records["opName"]), records["opName"], NO_TEXT)
        return found >= 0, take(names[rows], found, NO_TEXT)

    def operators(self, rows: Array, contexts: Array) -> Operators:
        """For tasks with these records (-1: none) and contexts (-1: a whole task)."""
        launches = take(self.launch, rows)
        names = take(self._launch_spans[1], launches, NO_TEXT)
        nodes, node_launches = self._nodes
        node_of_launch = np.full(len(self._launch_spans[1]), -1)
        node_of_launch[node_launches] = np.arange(len(nodes))
        node_rows = take(node_of_launch, launches)

        is_listed = np.zeros(len(rows), bool)
        parts = np.flatnonzero((contexts >= 0) & (launches >= 0))
        if len(parts):
            is_listed[parts], own = self._context_records(launches[parts], contexts[parts])
            parts, own = parts[own != NO_TEXT], own[own != NO_TEXT]
            names[parts] = own
            by_name = Timeline(nodes["opName"].copy(), node_launches).latest(
                own, launches[parts] + 1
            )
            node_rows[parts] = np.where(
                take(node_launches, by_name) == launches[parts], by_name, -1
            )
        engines = take(nodes["taskType"].astype(np.int64), node_rows)
        return Operators(names, take(nodes["opType"], node_rows, NO_TEXT), engines, is_listed)

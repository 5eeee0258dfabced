"""What the host says of each task that it sent to a device: its operator and its model."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import Intervals, Timeline, take
from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Array, Table, Text, extend, repeat
from ge_prof.analysis._decode import details
from ge_prof.analysis._decode.graphs import Graphs
from ge_prof.analysis._decode.host import (
    EXECUTE,
    LAUNCH,
    LOAD,
    MASTER,
    SLAVE,
    SPAN,
    Host,
    Kind,
    info_layout,
)
from ge_prof.analysis._decode.spans import Spans, each_batch, stored_in
from ge_prof.analysis._decode.tensors import TENSORS, Signatures
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.index import Block, Index, field
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import Layout, join, select

TRACK = info_layout(abi.MsprofCompactInfo, abi.MsprofRuntimeTrack)
TRACK_STREAMS = r"(un)?aging\.compact\.task_track"
NODE = info_layout(abi.MsprofCompactInfo, abi.MsprofNodeBasicInfo)
MAX_CONTEXTS, CONTEXT_BITS = 55, 16
CONTEXTS = info_layout(
    abi.MsprofAdditionalInfo,
    {"opName": ("<u8", 24), "count": ("<u4", 32), "ids": (f"({MAX_CONTEXTS},)<u4", 36)},
)
ENGINES = (
    "AI_CORE AI_CPU AI_VECTOR_CORE WRITE_BACK MIX_AIC MIX_AIV FFTS_PLUS DSA_SQE DVPP HCCL FUSION"
)
FFTS_PLUS, HCCL = 6, 9
DEVICE_MASK, DPU = 0xFFF, 1
FLIP = "FLIP_TASK"
NO_TEXT = 0
MARGIN = 4 << 20  # bytes around a window: more records than a device's queues hold


def engine_name(number: int) -> str | None:
    names = ENGINES.split()
    return None if number < 0 else names[number] if number < len(names) else str(number)


def runs_an_operator(kind: str | None) -> bool:
    """Copies, events and the like may be sent during a launch too. A bare number is not known."""
    return kind is not None and (
        kind.startswith(("KERNEL", "FFTS_PLUS", "STARS_COMMON")) or kind.isdigit()
    )


def on_device(records: Array, device: int) -> Array:
    ids = records["deviceId"].copy()
    return select(records, (ids >> 12 != DPU) & (ids & DEVICE_MASK == device))


class Sent(NamedTuple):
    """`tasks` has a row for each task, and `listed` for each sub-task that the host says is an
    operator. Its key is its `launch` and its context. Names and types are ids of text."""

    tasks: Table
    listed: Table


class Around:
    """Spans of one kind, in which to find the one that a record was made in."""

    def __init__(self, spans: Array) -> None:
        self.items, self.begins, self.ends = (
            spans[name].copy() for name in ("itemId", "beginTime", "endTime")
        )
        self._intervals = Intervals(spans["threadId"].copy(), self.begins, self.ends)

    def reach(self) -> tuple[int, int]:
        return (
            (int(self.begins.min()), min(int(self.ends.max()) + 1, LAST_TICK))
            if len(self.ends)
            else (0, 0)
        )

    def of(self, records: Array | dict[str, Array]) -> Array:
        return self._intervals.around(records["threadId"].copy(), records["timeStamp"].copy())


class Launches:
    """Finds where the host's records lie in time, so that any stretch can be joined by itself."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.tracks = Index(TRACK.dtype, field("timeStamp"))
        flips = []
        for blocks, found in ahead(self._scan, self._pieces(TRACK_STREAMS, TRACK)):
            self.tracks.blocks += blocks
            flips.append(found)
        self.flips = join(flips, TRACK.dtype)
        self._static_nodes, self._dynamic_nodes = (
            self.index(rf"{age}\.compact\.node_basic_info", NODE) for age in ("unaging", "aging")
        )
        self._contexts = self.index(r"(un)?aging\.additional\.context_id_info", CONTEXTS)
        self.signatures = Signatures()
        self._graphs = Graphs(host, self.signatures)
        self._spans = {
            kind: Index(SPAN.dtype, field("beginTime"), field("endTime"))
            for kind in (LAUNCH, LOAD, EXECUTE, MASTER, SLAVE)
        }
        for described in each_batch(host, self._describe, self._spans.__contains__, True):
            for kind, blocks in described.items():
                self._spans[kind].blocks += blocks

    def _pieces(self, pattern: str, layout: Layout) -> list[Piece]:
        if self._host.has_graphs:
            return self._host.streams.pieces(pattern, layout)
        return self._host.pieces(pattern, layout, MARGIN, with_loads=True)

    def index(self, pattern: str, layout: Layout) -> Index:
        return Index(layout.dtype, field("timeStamp")).of(self._pieces(pattern, layout))

    @cached_property
    def tensors(self) -> Index:
        return self.index(r"(un)?aging\.additional\.tensor_info", TENSORS)

    def around(self, kind: Kind, low: int, high: int) -> Around:
        return Around(self._spans[kind].between(low, high))

    @cached_property
    def has_communication(self) -> bool:
        streams = self._host.streams.names(r".*\.hccl_(op_)?info")
        return bool(streams or self._spans[MASTER].blocks or self._spans[SLAVE].blocks)

    def _kinds(self, records: Array) -> Text:
        return Text.named(
            records["taskType"], lambda n: self._host.type_name(abi.MSPROF_LEVEL_RUNTIME, n)
        )

    def _scan(self, piece: Piece) -> tuple[list[Block], Array]:
        records = piece.records()
        flips = np.flatnonzero(self._kinds(records).where(lambda kind: kind == FLIP))
        return self.tracks.describe(records, piece.records), select(records, flips)

    def _describe(self, spans: Spans) -> dict[Kind, list[Block]]:
        """A kind that fills its piece is read from there again, and a rarer one is put by."""
        piece, host = spans.piece, self._host

        def describe(kind: Kind) -> list[Block]:
            records = spans.where(kind.__eq__)
            if piece is None or len(records) * 8 < len(spans.records):
                return self._spans[kind].describe(records)
            return self._spans[kind].describe(
                records, lambda: stored_in(host, piece)[0].where(kind.__eq__)
            )

        return {kind: describe(kind) for kind in self._spans if kind in spans.kinds}

    def samples(self) -> Array:
        return np.concatenate([index.samples() for index in (self.tracks, *self._spans.values())])

    def _models(self, records: Array, low: int, high: int) -> tuple[Array, Array]:
        """A static model sends its tasks while it loads, and a dynamic one while it executes. At a
        later START the runtime repeats the former, with their old times."""
        ids = np.full(len(records), abi.MSPROF_NO_MODEL, np.uint32)
        in_load = self._host.is_repeated(records["timeStamp"])
        for kind in (LOAD, EXECUTE):
            spans = self.around(kind, low, high)
            if len(spans.items):
                rows = spans.of(records)
                ids = np.where(rows >= 0, spans.items[rows].astype(np.uint32), ids)
                in_load |= (rows >= 0) & (kind == LOAD)
        return ids, in_load

    def nodes(self, launches: Around, with_tensors: bool = False) -> Table:
        """The operators that these launches describe, each with its `launch`."""
        reach = launches.reach()
        static, dynamic = (x.between(*reach) for x in (self._static_nodes, self._dynamic_nodes))
        records = join([static, dynamic], NODE.dtype)
        owners = launches.of(records)
        # An FFTS+ graph's own node says nothing.
        rows = np.flatnonzero((owners >= 0) & (records["taskType"] != FFTS_PLUS))
        records, owners = select(records, rows), owners[rows]
        names, signatures = records["opName"].copy(), np.zeros(len(rows), np.int64)
        if with_tensors and len(tensors := self.tensors.between(*reach)):
            of_node = _by_name(names, owners, tensors["opName"].copy(), launches.of(tensors))
            signatures = self.signatures.of_owners(tensors, of_node, len(rows))
        blocks, flags = records["blockDim"], records["opFlag"]
        return Table(
            {
                "launch": owners,
                "name": names,
                "type": records["opType"].copy(),
                "engine": records["taskType"].astype(np.int64),
                "details": details.pack(blocks, flags, rows >= len(static), signatures),
            }
        )

    def _listed(self, launches: Around, nodes: Table, node_of_launch: Array) -> Table:
        """A sub-task with a name of its own has the node of that name in its launch."""
        records = self._contexts.between(*launches.reach())
        records = select(records, records["level"] != abi.MSPROF_LEVEL_COMMUNICATION)
        launch = launches.of(records)
        is_listed = np.arange(MAX_CONTEXTS) < np.where(launch >= 0, records["count"], 0)[:, None]
        rows, places = np.nonzero(is_listed & (records["ids"] < 1 << CONTEXT_BITS))
        launch, names = launch[rows], records["opName"][rows]
        is_own = self._host.has_texts(names) & (names != NO_TEXT)
        node = node_of_launch[launch]
        if is_own.any():
            node = np.where(is_own, _by_name(nodes["name"], nodes["launch"], names, launch), node)
        return Table(
            {
                "key": launch << CONTEXT_BITS | records["ids"][rows, places],
                "name": np.where(is_own, names, launches.items[launch]),
                **_of_nodes(nodes, node),
            }
        )

    def _steps(
        self, records: Array, launches: Around, owners: Array, engines: Array
    ) -> dict[str, Array]:
        """Which tasks are steps of a collective, and the stamps by which its records are found."""
        if not self.has_communication or not len(records):
            stamps = repeat(0, len(records), np.uint64)
            return {
                "is_step": repeat(False, len(records), np.bool_),
                "stamp": stamps,
                "launch_stamp": stamps,
            }
        stamps, is_step = records["timeStamp"].copy(), engines == HCCL
        for kind in (MASTER, SLAVE):
            is_step |= self.around(kind, int(stamps.min()), int(stamps.max()) + 1).of(records) >= 0
        return {
            "is_step": is_step,
            "stamp": stamps,
            "launch_stamp": take(launches.begins, owners, 0),
        }

    def _add_graphs(self, device: int, records: Array, tasks: dict[str, Array]) -> None:
        known, models = self._graphs.operators, self._graphs.models(device, records)
        rows = np.where(tasks["is_bare"], self._graphs.operator_rows(device, records), -1)
        models = np.where(models < 0, take(known["model"].astype(np.int64), rows), models)
        is_captured = (models >= 0) & (tasks["model_id"] == abi.MSPROF_NO_MODEL)
        tasks["model_id"] = np.where(is_captured, models, tasks["model_id"]).astype(np.uint32)
        tasks["in_load"] = tasks["in_load"] | is_captured
        for name in ("name", "type", "engine", "details"):
            tasks[name] = np.where(
                rows >= 0, take(known[name].astype(tasks[name].dtype), rows, 0), tasks[name]
            )

    def sent(self, device: int, low: int, high: int, first_launch: int, with_tensors: bool) -> Sent:
        """What was sent from stamp `low` to before `high`. Launches count from `first_launch`."""
        records = on_device(self.tracks.between(low, high), device)
        records = select(records, self._kinds(records).where(lambda kind: kind != FLIP))
        kinds = self._kinds(records)
        if not len(records):
            low = high = 0
        launches = self.around(LAUNCH, low, high)
        nodes = self.nodes(launches, with_tensors)
        node_of_launch = np.full(len(launches.items), -1)
        node_of_launch[nodes["launch"]] = np.arange(len(nodes))
        listed = self._listed(launches, nodes, node_of_launch)

        owners = launches.of(records)
        node = take(node_of_launch, owners)
        steps = self._steps(records, launches, owners, take(nodes["engine"], node))
        is_operator = kinds.where(runs_an_operator) & ~steps["is_step"]
        launch = np.where(is_operator, owners, -1)
        model_ids, in_load = self._models(records, low, high)
        tasks = {
            "time": self._host.folder.host_clock.time(records["timeStamp"]),
            "thread": records["threadId"].copy(),
            "stream": records["streamId"].copy(),
            "task": records["taskId"].copy(),
            "kernel": records["kernelName"].copy(),
            "is_bare": is_operator & (launch < 0),
            "in_load": in_load,
            "model_id": model_ids,
            "launch": np.where(launch < 0, -1, launch + first_launch),
            "name": take(launches.items, launch, NO_TEXT),
            **_of_nodes(nodes, np.where(is_operator, node, -1)),
            **steps,
        }
        if self._graphs:
            self._add_graphs(device, records, tasks)
        listed = extend(listed, key=listed["key"] + (first_launch << CONTEXT_BITS))
        return Sent(Table({**tasks, "kind": kinds}), listed)


def _by_name(names: Array, owners: Array, wanted: Array, launches: Array) -> Array:
    """The row of the node with each wanted name in each launch, or -1."""
    rows = Timeline(names, owners).latest(wanted, launches + 1)
    return np.where(take(owners, rows) == launches, rows, -1)


def _of_nodes(nodes: Table, rows: Array) -> dict[str, Array]:
    return {
        "type": take(nodes["type"], rows, NO_TEXT),
        "engine": take(nodes["engine"], rows),
        "details": take(nodes["details"], rows, details.NONE),
    }

"""What the host says of each task that it sent to a device: its operator and its model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import Intervals, Timeline, take
from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Array, Column, Table, Text, extend
from ge_prof.analysis._decode.host import EXECUTE, LAUNCH, LOAD, SPAN, Host, Kind, info_layout
from ge_prof.analysis._decode.spans import Spans, each_batch, stored_in
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.index import Block, Index, field
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import Layout, join, select

TRACK = info_layout(abi.MsprofCompactInfo, abi.MsprofRuntimeTrack)
NODE = info_layout(abi.MsprofCompactInfo, abi.MsprofNodeBasicInfo)
MAX_CONTEXTS, CONTEXT_BITS = 55, 16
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
MARGIN = 4 << 20  # bytes around a window: more records than a device's queues hold


def engine_name(number: int) -> str | None:
    names = ENGINES.split()
    return None if number < 0 else names[number] if number < len(names) else str(number)


def _runs_an_operator(kind: str | None) -> bool:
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


class _Around:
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

    def of(self, records: Array) -> Array:
        return self._intervals.around(records["threadId"].copy(), records["timeStamp"].copy())


class Launches:
    """Finds where the host's records lie in time, so that any stretch can be joined by itself."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.tracks = Index(TRACK.dtype, field("timeStamp"))
        flips = []
        for blocks, found in ahead(self._scan, self._pieces("compact", "task_track", TRACK)):
            self.tracks.blocks += blocks
            flips.append(found)
        self.flips = join(flips, TRACK.dtype)
        self._nodes, self._contexts = (
            Index(layout.dtype, field("timeStamp")).of(self._pieces(kind, name, layout))
            for kind, name, layout in (
                ("compact", "node_basic_info", NODE),
                ("additional", "context_id_info", CONTEXTS),
            )
        )
        self._spans = {
            kind: Index(SPAN.dtype, field("beginTime"), field("endTime"))
            for kind in (LAUNCH, LOAD, EXECUTE)
        }
        for described in each_batch(host, self._describe, self._spans.__contains__, True):
            for kind, blocks in described.items():
                self._spans[kind].blocks += blocks

    def _pieces(self, kind: str, name: str, layout: Layout) -> list[Piece]:
        return self._host.pieces(rf"(un)?aging\.{kind}\.{name}", layout, MARGIN, with_loads=True)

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

    def has_kernels(self, device: int) -> bool:
        own = (on_device(block.load(), device) for block in self.tracks.blocks)
        return any(self._kinds(records).where(_runs_an_operator).any() for records in own)

    def _models(self, records: Array, low: int, high: int) -> tuple[Array, Array]:
        """A static model sends its tasks while it loads, and a dynamic one while it executes."""
        ids = np.full(len(records), abi.MSPROF_NO_MODEL, np.uint32)
        in_load = np.zeros(len(records), bool)
        for kind in (LOAD, EXECUTE):
            spans = _Around(self._spans[kind].between(low, high))
            if len(spans.items):
                rows = spans.of(records)
                ids = np.where(rows >= 0, spans.items[rows].astype(np.uint32), ids)
                in_load |= (rows >= 0) & (kind == LOAD)
        return ids, in_load

    def _listed(
        self, records: Array, launches: _Around, nodes: Array, owners: Array, node_of_launch: Array
    ) -> Table:
        """A sub-task with a name of its own has the node of that name in its launch."""
        launch = launches.of(records)
        is_listed = np.arange(MAX_CONTEXTS) < np.where(launch >= 0, records["count"], 0)[:, None]
        rows, places = np.nonzero(is_listed & (records["ids"] < 1 << CONTEXT_BITS))
        launch, names = launch[rows], records["opName"][rows]
        is_own = self._host.has_texts(names) & (names != NO_TEXT)
        node = node_of_launch[launch]
        if is_own.any():
            by_name = Timeline(nodes["opName"].copy(), owners).latest(names, launch + 1)
            node = np.where(is_own, np.where(take(owners, by_name) == launch, by_name, -1), node)
        return Table(
            {
                "key": launch << CONTEXT_BITS | records["ids"][rows, places],
                "name": np.where(is_own, names, launches.items[launch]),
                **_of_nodes(nodes, node),
            }
        )

    def sent(self, device: int, low: int, high: int, first_launch: int = 0) -> Sent:
        """What was sent from stamp `low` to before `high`. Launches count from `first_launch`."""
        records = on_device(self.tracks.between(low, high), device)
        records = select(records, self._kinds(records).where(lambda kind: kind != FLIP))
        kinds = self._kinds(records)
        if not len(records):
            low = high = 0
        launches = _Around(self._spans[LAUNCH].between(low, high))
        reach = launches.reach()
        nodes = self._nodes.between(*reach)
        owners = launches.of(nodes)
        wanted = (owners >= 0) & (nodes["taskType"] != FFTS_PLUS)  # a graph's own says nothing
        nodes, owners = select(nodes, wanted), owners[wanted]
        node_of_launch = np.full(len(launches.items), -1)
        node_of_launch[owners] = np.arange(len(nodes))
        contexts = self._contexts.between(*reach)
        listed = self._listed(contexts, launches, nodes, owners, node_of_launch)

        is_operator = kinds.where(_runs_an_operator)
        launch = np.where(is_operator, launches.of(records), -1)
        model_ids, in_load = self._models(records, low, high)
        tasks: dict[str, Column] = {
            "time": self._host.folder.host_clock.time(records["timeStamp"]),
            "stream": records["streamId"].copy(),
            "task": records["taskId"].copy(),
            "kind": kinds,
            "kernel": records["kernelName"].copy(),
            "is_bare": is_operator & (launch < 0),
            "in_load": in_load,
            "model_id": model_ids,
            "launch": np.where(launch < 0, -1, launch + first_launch),
            "name": take(launches.items, launch, NO_TEXT),
            **_of_nodes(nodes, take(node_of_launch, launch)),
        }
        return Sent(
            Table(tasks), extend(listed, key=listed["key"] + (first_launch << CONTEXT_BITS))
        )


def _of_nodes(nodes: Array, rows: Array) -> dict[str, Array]:
    return {
        "type": take(nodes["opType"], rows, NO_TEXT),
        "engine": take(nodes["taskType"].astype(np.int64), rows),
    }

"""Groups a device's communication tasks into collective operations.

A collective is one launch. Its steps are copies, sends and notifications, each with a record of
what it moved. It lasts from the first to the last step on its main stream.

Its wait is the time in which that stream waited for a notification, outside RDMA transfers; at
L0 those cannot be told apart. A link's bandwidth is its bytes over the time of its transfers.
An RDMA send returns at once, so its transfer is timed to the end of the fourth task after it;
for a send or a receive, the second.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import Timeline, take
from ge_prof.analysis._columns.table import Array, Column, Table, Text, concat, extend, text
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._decode.host import LAUNCH, MASTER, SLAVE, Host, info_layout
from ge_prof.analysis._decode.launches import NO_TEXT, Around, Launches
from ge_prof.analysis._decode.operators import STEP, with_operators
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.index import Index, cuts, field

OPERATION = info_layout(
    abi.MsprofCompactInfo,
    {"data_type": ("u1", 25), "algorithm": ("<u8", 26), "count": ("<u8", 34), "group": ("<u8", 42)},
)
_WORDS = {"rank": 48, "plane": 64, "context": 68, "link": 128, "transport": 132, "rdma": 136}
STEP_INFO = info_layout(
    abi.MsprofAdditionalInfo,
    {"name": ("<u8", 24), "group": ("<u8", 40), "bytes": ("<u8", 112)}
    | {name: ("<i4", offset) for name, offset in _WORDS.items()},
)
WIDTHS = np.array([1, 2, 4, 2, 4, 8, 8, 1, 2, 4, 8, 2])  # of each data type, in bytes
LINKS = {1: "HCCS", 2: "PCIe", 3: "RoCE", 4: "SIO", 5: "switched HCCS", 6: "standard RoCE", 7: "UB"}
SDMA, RDMA, PAYLOAD = 0, 1, 1
# An RDMA send returns at once. Its transfer ends with this many tasks after it.
AFTER_SEND, AFTER_PEER_SEND = 4, 2
STEPS_AT_ONCE = 1 << 16
_NUMBERS = ["stream", "context", "model_id", "start_ns", "duration_ns", "task_start_ns", "time"]
ROW = np.dtype(
    [("launch_stamp", "<u8"), ("stamp", "<u8"), ("thread", "<u4"), ("in_load", "?"), ("waits", "?")]
    + [(name, "<i8") for name in _NUMBERS]
)


class Communication(NamedTuple):
    collectives: Table  # in order of start
    links: dict[str, list[int]]  # the bytes that each moved, and the ns that took


def _spooled_steps(capture: Capture, device: Device) -> Index:
    index = Index(ROW, field("launch_stamp"))
    for batch, _ in with_operators(capture, device, with_counters=False):
        steps = batch[(batch["role"] == STEP) & (batch["launch_stamp"] > 0)]
        waits = text(steps, "task_type").where(lambda kind: "NOTIFY_WAIT" in (kind or ""))
        rows = np.empty(len(steps), ROW)
        for name in ROW.names or ():
            rows[name] = waits if name == "waits" else steps[name]
        index.blocks += index.describe(rows)
    return index


def _described(host: Host, launches: Launches, spans: Around, infos: Index, rows: Array) -> Table:
    """The steps with their launches and their own records, each plane's in order."""
    columns = {name: rows[name].copy() for name in ROW.names or ()}
    places = {"threadId": columns["thread"], "timeStamp": columns["stamp"]}
    records, found = infos.between(*spans.reach()), np.full(len(rows), -1)
    is_slave = np.zeros(len(rows), bool)
    for kind in (MASTER, SLAVE):
        around = launches.around(kind, *spans.reach())
        own, of_records = around.of(places), around.of(records)
        keys = of_records << 17 | records["context"] & 0x1FFFF
        known = Timeline(keys, np.zeros(len(keys), np.int8))
        match = known.latest(own << 17 | columns["context"] & 0x1FFFF, np.ones(len(rows), np.int8))
        found = np.where(own >= 0, match, found)
        is_slave |= (own >= 0) & (kind == SLAVE)
    for name in ("rank", "plane", "link", "transport", "rdma"):
        columns[name] = take(records[name], found)
    columns |= {name: take(records[name], found, 0) for name in ("group", "bytes")}
    names = host.texts(take(records["name"], found, NO_TEXT))
    columns["waits"] = np.where(
        found >= 0, names.where(lambda x: x == "Notify_Wait"), columns["waits"]
    )
    columns["is_known"] = (found >= 0) | (columns["context"] < 0)
    columns |= {"launch": spans.of(places), "is_slave": is_slave}
    columns["end_ns"] = columns["start_ns"] + columns["duration_ns"]
    order = np.lexsort([columns[name] for name in ("start_ns", "plane", "stream", "launch")])
    steps: Table = Table(dict(columns))[order[columns["launch"][order] >= 0]]
    return steps


def _starts_of_groups(*keys: Array) -> Array:
    return np.append(True, np.any([key[1:] != key[:-1] for key in keys], axis=0))


def _transfers(
    steps: Table, is_peer_to_peer: Array, links: dict[str, list[int]], counts: Array
) -> Array:
    """Adds to `links` the steps that `counts` marks. Returns which are within an RDMA transfer."""
    is_new = _starts_of_groups(steps["launch"], steps["stream"], steps["plane"])
    plane_ends = np.append(np.flatnonzero(is_new)[1:], len(steps))[np.cumsum(is_new) - 1] - 1
    is_payload = (steps["transport"] == RDMA) & (steps["rdma"] == PAYLOAD)
    follows = np.append(False, is_payload[:-1]) & is_payload & ~is_new
    firsts = np.flatnonzero(is_payload & ~follows)
    lasts = np.flatnonzero(is_payload & ~np.append(follows[1:], False))
    after = np.where(is_peer_to_peer[lasts], AFTER_PEER_SEND, AFTER_SEND)
    ends = np.minimum(lasts + after, plane_ends[lasts])
    is_copy = (steps["transport"] == SDMA) & (steps["bytes"] > 0) & ~steps["waits"]
    times = steps["duration_ns"] * is_copy
    times[firsts] = steps["end_ns"][ends] - steps["start_ns"][firsts]
    # Without its closing tasks a transfer has no end, so it says nothing of bandwidth.
    is_closed = np.append(lasts + after <= plane_ends[lasts], False)
    is_timed = is_payload & is_closed[np.cumsum(is_payload & ~follows) - 1]
    for link, name in LINKS.items():
        if (own := (is_copy | is_timed) & (steps["link"] == link) & counts).any():
            links[name][0] += int(steps["bytes"][own].sum())
            links[name][1] += int(times[own].sum())
    edges = np.bincount(firsts, minlength=len(steps) + 1) - np.bincount(
        ends + 1, minlength=len(steps) + 1
    )
    within: Array = np.cumsum(edges)[:-1] > 0
    return within


def _runs(steps: Table) -> Table:
    """A static model's launch runs many times. A new run begins where its steps' order repeats."""
    steps = steps[np.lexsort([steps[name] for name in ("start_ns", "task_start_ns", "launch")])]
    is_first = _starts_of_groups(steps["launch"])
    repeats = np.append(False, steps["stamp"][1:] <= steps["stamp"][:-1])
    is_new = is_first | (_starts_of_groups(steps["task_start_ns"]) & repeats)
    firsts, numbers = np.flatnonzero(is_new), np.cumsum(is_new) - 1
    waits = steps["waits"] & (steps["plane"] == steps["plane"][firsts][numbers])
    start = np.minimum.reduceat(steps["start_ns"], firsts)
    return extend(
        steps[firsts],
        start_ns=start,
        duration_ns=np.maximum.reduceat(steps["end_ns"], firsts) - start,
        wait_ns=np.where(
            np.logical_or.reduceat(steps["is_known"], firsts),
            np.add.reduceat(steps["duration_ns"] * waits, firsts),
            UNKNOWN,
        ),
        run=(numbers - np.maximum.accumulate(numbers * is_first) + 1)[firsts],
    )


class _Grouper:
    def __init__(self, capture: Capture) -> None:
        self._host, self._launches = capture.host, capture.launches
        self._operations = self._launches.index(r"(un)?aging\.compact\.hccl_op_info", OPERATION)
        self._infos = self._launches.index(r"(un)?aging\.additional\.hccl_info", STEP_INFO)
        self._counts: Counter[int] = Counter()
        self.links: dict[str, list[int]] = defaultdict(lambda: [0, 0])

    def _counts_in_groups(self, runs: Table, groups: Array) -> Array:
        """How many launches of its group came before each."""
        _, firsts, places = np.unique(runs["launch"], True, True)
        counts = np.empty(len(firsts), np.int64)
        for place in np.argsort(runs["launch_stamp"][firsts], kind="stable").tolist():
            group = int(groups[firsts[place]])
            counts[place] = self._counts[group]
            self._counts[group] += 1
        found: Array = counts[places]
        return found

    def group(self, rows: Array) -> list[Table]:
        host, stamps = self._host, rows["launch_stamp"]
        spans = self._launches.around(LAUNCH, int(stamps.min()), int(stamps.max()) + 1)
        steps = _described(host, self._launches, spans, self._infos, rows)
        if not len(steps) or steps["is_slave"].all():
            return []
        names = host.texts(spans.items[steps["launch"]])
        to_peer = names.where(
            lambda x: "send" in (x or "").lower() or "receive" in (x or "").lower()
        )
        within = _transfers(steps, to_peer, self.links, host.folder.chosen.holds(steps["start_ns"]))
        runs = _runs(extend(steps, waits=steps["waits"] & ~within)[~steps["is_slave"]])

        def row_of_each(owners: Array) -> Array:
            of_launch = np.full(len(spans.items) + 1, -1)
            of_launch[owners] = np.arange(len(owners))
            found: Array = of_launch[runs["launch"]]
            return found

        nodes, operations = self._launches.nodes(spans), self._operations.between(*spans.reach())
        node, own = row_of_each(nodes["launch"]), row_of_each(spans.of(operations))
        groups = np.where(own >= 0, take(operations["group"], own, 0), runs["group"])
        kinds = take(operations["data_type"].astype(np.int64), own)
        widths = take(WIDTHS, np.where(kinds < len(WIDTHS), kinds, -1), 0)
        sizes = take(operations["count"], own, 0).astype(np.int64) * widths
        kept = (
            "model_id",
            "start_ns",
            "duration_ns",
            "wait_ns",
            "run",
            "rank",
            "time",
            "thread",
            "in_load",
        )
        columns: dict[str, Column] = {name: runs[name] for name in kept}
        columns |= {
            "op_name": host.texts(spans.items[runs["launch"]]),
            "op_type": host.texts(
                np.where(node >= 0, take(nodes["type"], node, 0), spans.items[runs["launch"]])
            ),
            "group": host.texts(groups),
            "group_id": groups,
            "count": self._counts_in_groups(runs, groups),
            "algorithm": host.texts(take(operations["algorithm"], own, NO_TEXT)),
            "bytes": np.where((widths > 0) & (sizes >= 0), sizes, UNKNOWN),
        }
        return [Table(columns)]


def communication_of(capture: Capture, device: Device) -> Communication | None:
    """It takes a pass over the device's tasks, so it is kept until the capture rests."""
    if device.number not in capture.communication and capture.launches.has_communication:
        steps, grouper = _spooled_steps(capture, device), _Grouper(capture)
        bounds = [0, *cuts(steps.samples(), STEPS_AT_ONCE), LAST_TICK]
        parts = (steps.between(low, high) for low, high in zip(bounds, bounds[1:]))
        found = None
        if tables := [table for rows in parts if len(rows) for table in grouper.group(rows)]:
            table = concat(tables)
            found = Communication(
                table[np.argsort(table["start_ns"], kind="stable")], grouper.links
            )
        capture.communication[device.number] = found
    result: Communication | None = capture.communication.get(device.number)
    return result


def full_names(collectives: Table) -> Text:
    """As the vendor has them: with the end of the group's id, a count in the group, and the run."""
    if "full_name" in collectives.columns:
        return text(collectives, "full_name")
    parts = zip(*(collectives[name].tolist() for name in ("op_name", "group_id", "count", "run")))
    return Text.of(
        [f"{name}_{str(group or 'N/A')[-3:]}_{count}_{run}" for name, group, count, run in parts]
    )

"""Marks and ranges, with long text put together again."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, Text
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.host import info_layout, restore_breaks
from ge_prof.analysis._decode.stream_markers import COLUMNS, device_halves
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.records import select

MARKER = info_layout(abi.MsprofAdditionalInfo, abi.MsprofMarkerInfo)
TEXT_AT = MARKER.dtype.itemsize - abi.MSPROF_MARKER_TEXT_SIZE
RANGE_KINDS = (1, abi.MSPROF_MARKER_RANGE)  # 1 is the older push and pop
WORD = np.dtype("<u4")


def _raw_texts(records: Array) -> list[bytes]:
    """Only as much of the text field as any record uses is copied."""
    words = records.view(WORD).reshape(len(records), records.itemsize // WORD.itemsize)
    words = words[:, TEXT_AT // WORD.itemsize :]
    used = np.flatnonzero(np.bitwise_or.reduce(words, axis=0))
    width = int(used[-1]) + 1 if len(used) else 1
    texts = np.ascontiguousarray(words[:, :width]).view(f"S{width * WORD.itemsize}")
    return list(texts.ravel().tolist())


def _join_pieces(records: Array, texts: list[bytes]) -> tuple[Array, int]:
    """Puts each long text in its first piece's place. Returns which rows are whole markers, and
    how many markers lack a piece."""
    is_piece = (records["style"] == abi.MSPROF_MARKER_STYLE_MSTX) & (records["piece"] > 0)
    ours = records["markId"] >= 2**62  # CANN leaves pieceCount unset
    long_ids = records["markId"][is_piece | (ours & (records["pieceCount"] > 1))]
    keep = np.ones(len(records), bool)
    if not len(long_ids):
        return keep, 0
    rows = np.flatnonzero(np.isin(records["markId"], long_ids))
    keep[rows] = False
    pieces: dict[int, dict[int, int]] = defaultdict(dict)
    columns = (rows, records["markId"][rows], records["piece"][rows])
    for row, mark_id, piece in zip(*(column.tolist() for column in columns)):
        pieces[mark_id][piece] = row
    torn = 0
    for found in pieces.values():
        first = found.get(0)
        count = len(found) if first is None or not ours[first] else records["pieceCount"][first]
        if first is None or count != len(found) or max(found) != count - 1:
            torn += 1
            continue
        texts[first] = b"".join(texts[found[n]].partition(b"\0")[0] for n in range(len(found)))
        keep[first] = True
    return keep, torn


def _text_column(capture: Capture, texts: list[bytes]) -> Text:
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    codes = np.fromiter(map(places.__getitem__, texts), np.int32, len(texts))
    cut = [text.partition(b"\0")[0] for text in places]
    labels = [text.decode("utf-8", "replace") for text in cut]
    if any("\ufffd" in a and a.encode() != b for a, b in zip(labels, cut)):
        capture.host.folder.warn("marker text that is not UTF-8 was repaired", "data")
    return Text.coded(codes, [restore_breaks(label) for label in labels])


def markers_table(capture: Capture, devices: list[Device]) -> Table:
    host, clock = capture.host, capture.host.folder.host_clock
    records = host.records("additional", "msproftx", MARKER)
    texts = _raw_texts(records)
    keep, torn = _join_pieces(records, texts)
    if torn:
        host.folder.warn(f"{torn} long marker(s) that lack a piece were left out", "data")
    names = _text_column(capture, texts)[keep]
    records = select(records, keep)
    is_range = np.isin(records["kind"], RANGE_KINDS)
    domains = np.where(records["style"] == abi.MSPROF_MARKER_STYLE_MSTX, records["domain"], 0)
    return capture.table(
        {
            "thread": records["threadId"].copy(),
            "domain": Text.named(domains, lambda key: host.text_of(key) or "default"),
            "name": names,
            "kind": Text(is_range.astype(np.int32), ["mark", "range"]),
            "id": records["markId"].copy(),
            "start_ns": clock.time(records["startTime"]),
            "duration_ns": clock.between(records["startTime"], records["endTime"]) * is_range,
            **device_halves(devices, records["markId"], is_range),
        },
        COLUMNS,
    )

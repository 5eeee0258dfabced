"""Marks and ranges, with long text put together again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Array, Table, Text, factorize, group_rows
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.host import MARKER, MARKER_STREAMS, restore_breaks
from ge_prof.analysis._decode.stream_markers import COLUMNS, device_halves
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import dtype_of, join, select
from ge_prof.analysis._tables.definition import Definition

TEXT_SIZE = abi.MSPROF_MARKER_TEXT_SIZE
TEXT_AT = MARKER.dtype.itemsize - TEXT_SIZE
# A marker's text as words, the last of which overlaps the one before.
WORD_STARTS = [*range(TEXT_AT, MARKER.dtype.itemsize - 8, 8), MARKER.dtype.itemsize - 8]
WORDS = dtype_of(MARKER.dtype.itemsize, {str(at): ("<u8", at) for at in WORD_STARTS})
PUSH_POP, OURS = 1, 2**62  # the older kind of range; our lowest id
REACH = 2 << 20  # bytes, within which the records of one long text lie
FULL = TEXT_SIZE - 4  # a text that goes on in another record has at least these bytes


def _distinct_texts(records: Array) -> tuple[Array, list[bytes]]:
    """Each row's place among them. Only as much of the field as any record uses is looked at."""
    words = []
    for at in WORD_STARTS:
        words.append(records.view(WORDS)[str(at)].copy())
        if not len(records) or not int(words[-1].max()) >> 56:
            break
    codes, examples = group_rows(words)
    return codes, [text.partition(b"\0")[0] for text in records["text"][examples].tolist()]


def _parts_of_long_texts(records: Array, codes: Array, texts: list[bytes]) -> Array:
    """The rows that are, or may be. CANN leaves pieceCount unset, so there the text must tell."""
    is_full = np.array([len(text) >= FULL for text in texts], bool)
    if not is_full.any() and not records["piece"].any():
        return np.empty(0, np.intp)
    is_first = np.where(
        records["markId"] >= np.uint64(OURS), records["pieceCount"] > 1, is_full[codes]
    )
    is_mstx = records["style"] == abi.MSPROF_MARKER_STYLE_MSTX
    return np.flatnonzero(is_mstx & (is_first | (records["piece"] > 0)))


def _join_texts(piece: Piece, records: Array, rows: Array) -> tuple[dict[int, bytes], int]:
    """The whole text for each of these rows that begins one; and how many texts lack a part."""
    ids = records["markId"][rows]
    around = piece.peek(piece.start - REACH, piece.start), piece.peek(piece.end, piece.end + REACH)
    before, after = (select(near, np.isin(near["markId"], ids)) for near in around)
    parts = join([before, select(records, rows), after], MARKER.dtype)
    places = [-1] * len(before) + rows.tolist() + [-1] * len(after)
    found: dict[int, dict[int, tuple[int, int, bytes]]] = defaultdict(dict)
    for row, mark_id, number, count, text in zip(
        places, *(parts[name].tolist() for name in ("markId", "piece", "pieceCount", "text"))
    ):
        found[mark_id][number] = row, count, text.partition(b"\0")[0]
    whole, torn = {}, 0
    for mark_id, own in found.items():
        row, count, _ = own[min(own)]
        if (
            row >= 0
            and sorted(own) == list(range(len(own)))
            and (mark_id < OURS or count == len(own))
        ):
            whole[row] = b"".join(own[number][2] for number in range(len(own)))
        elif row >= 0:
            torn += 1
    return whole, torn


def _named(capture: Capture, piece: Piece) -> tuple[Array, Text]:
    """The first record of each whole marker, and its text."""
    records, folder = piece.records(), capture.host.folder
    codes, texts = _distinct_texts(records)
    if len(rows := _parts_of_long_texts(records, codes, texts)):
        whole, torn = _join_texts(piece, records, rows)
        message = "long marker(s) that lack a piece were left out"
        folder.count((piece.run, piece.start), torn, message, "data")
        codes = codes.copy()
        codes[rows] = -1
        codes[list(whole)] = len(texts) + np.arange(len(whole))
        records, codes = select(records, codes >= 0), codes[codes >= 0]
        used, codes = factorize(codes)
        texts += whole.values()
        texts = [texts[code] for code in used.tolist()]
    labels = [text.decode("utf-8", "replace") for text in texts]
    if any("\ufffd" in a and a.encode() != b for a, b in zip(labels, texts)):
        folder.warn("marker text that is not UTF-8 was repaired", "data")
    return records, Text.coded(codes, [restore_breaks(label) for label in labels])


def _table(capture: Capture, piece: Piece) -> Table:
    host, clock = capture.host, capture.host.folder.host_clock
    records, names = _named(capture, piece)
    kinds, ids, begin = (records[name].copy() for name in ("kind", "markId", "startTime"))
    is_range = (kinds == abi.MSPROF_MARKER_RANGE) | (kinds == PUSH_POP)
    domains = records["domain"] * (records["style"] == abi.MSPROF_MARKER_STYLE_MSTX)
    return capture.table(
        {
            "thread": records["threadId"].copy(),
            "domain": Text.named(domains, lambda key: host.text_of(key) or "default"),
            "name": names,
            "kind": Text(is_range.astype(np.int32), ["mark", "range"]),
            "id": ids,
            "start_ns": clock.time(begin),
            "duration_ns": clock.between(begin, records["endTime"]) * is_range,
            **device_halves(capture.devices, ids, is_range),
        },
        COLUMNS,
    )


def _batches(capture: Capture) -> Iterator[Table]:
    return ahead(partial(_table, capture), capture.host.pieces(MARKER_STREAMS, MARKER))


TABLE = Definition(
    _batches,
    "thread:u4 domain:str name:str kind:str id:u8 start_ns duration_ns "
    "device stream device_start_ns device_duration_ns",
)

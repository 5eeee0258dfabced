"""Decodes a capture's host records."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ge_prof.analysis._columns.table import Array, Text, factorize
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.folder import Folder
from ge_prof.analysis._store.records import Layout, dtype_of, fields_of, select

LEVELS = {
    abi.MSPROF_LEVEL_PYTORCH: "pytorch",
    abi.MSPROF_LEVEL_PTA: "pta",
    abi.MSPROF_LEVEL_MARKER: "msproftx",
    abi.MSPROF_LEVEL_ACL: "acl",
    abi.MSPROF_LEVEL_MODEL: "model",
    abi.MSPROF_LEVEL_NODE: "node",
    abi.MSPROF_LEVEL_AICPU: "aicpu",
    abi.MSPROF_LEVEL_COMMUNICATION: "communication",
    abi.MSPROF_LEVEL_RUNTIME: "runtime",
}
# For a capture that has lost its dictionary.
WELL_KNOWN_TYPES = {
    (abi.MSPROF_LEVEL_MODEL, abi.MSPROF_MODEL_EXECUTE): "ModelExecute",
    (abi.MSPROF_LEVEL_MODEL, abi.MSPROF_MODEL_LOAD): "ModelLoad",
    (abi.MSPROF_LEVEL_NODE, abi.MSPROF_NODE_LAUNCH): "launch",
    (abi.MSPROF_LEVEL_RUNTIME, 0): "KERNEL_AICORE",
    (abi.MSPROF_LEVEL_RUNTIME, 1): "KERNEL_AICPU",
    (abi.MSPROF_LEVEL_RUNTIME, 66): "KERNEL_AIVEC",
    (abi.MSPROF_LEVEL_RUNTIME, 98): "FLIP_TASK",
}


def restore_breaks(text: str) -> str:
    """ge_prof writes line breaks as their pictures, since the vendor's formats have no escapes."""
    return text.replace("\u240a", "\n").replace("\u240d", "\r")


def info_layout(
    record: type[ctypes.Structure], payload: type[ctypes.Structure] | dict[str, tuple[str, int]]
) -> Layout:
    """A compact or additional record. Offsets in a dict count from the record's start."""
    fields = fields_of(record)
    _, base = fields.pop("data")
    inner = payload if isinstance(payload, dict) else fields_of(payload, base)
    return Layout(dtype_of(ctypes.sizeof(record), fields | inner), abi.MSPROF_MAGIC)


SPAN = Layout(
    dtype_of(ctypes.sizeof(abi.MsprofApi), fields_of(abi.MsprofApi) | fields_of(abi.MsprofEvent)),
    abi.MSPROF_MAGIC,
)
EXEOM = info_layout(abi.MsprofAdditionalInfo, abi.MsprofExeomLoadInfo)
GRAPH_ID_MAP = info_layout(abi.MsprofAdditionalInfo, abi.MsprofGraphIdInfo)


@dataclass(frozen=True)
class Spans:
    """Spans as they were stamped. Those from `first_paired` on were made from two events."""

    kind: Array  # an index into `kinds`
    kinds: list[tuple[int, str]]  # level and name
    thread: Array
    begin: Array
    end: Array
    item: Array
    first_paired: int

    def rows_where(self, test: Callable[[int, str], bool]) -> Array:
        """The rows whose level and name pass."""
        wanted = np.array([test(*kind) for kind in self.kinds], bool)
        return np.flatnonzero(wanted[self.kind]) if wanted.any() else np.empty(0, np.intp)

    def rows_named(self, level: int, name: str) -> Array:
        return self.rows_where(lambda *kind: kind == (level, name))


def _pair_events(events: Array) -> tuple[Array, Array]:
    """In time order, each two events with the same identity open and close a span."""
    identity = [events[name] for name in ("itemId", "requestId", "type", "threadId", "level")]
    order = np.lexsort([events["timeStamp"], *identity])
    same = np.ones(max(len(order) - 1, 0), bool)
    for column in identity:
        same &= column[order[1:]] == column[order[:-1]]
    places = np.arange(len(same))
    group_start = np.maximum.accumulate(np.where(np.append(False, same)[:-1], 0, places))
    opens = np.flatnonzero(same & ((places - group_start) % 2 == 0))
    return order[opens], order[opens + 1]


class Host:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def _dictionary(self, name: str) -> dict[str, str]:
        entries = {}
        for stream in self.folder.streams(rf"(un)?aging\.additional\.{name}"):
            for data in map(bytes, self.folder.runs(stream)):
                text = data.decode("utf-8", "replace")
                if "\ufffd" in text and "\ufffd".encode() not in data:
                    self.folder.warn("names that are not UTF-8 were repaired", f"data/{stream}")
                if text and not text.endswith("\n"):
                    self.folder.warn(
                        "it ends inside a line, so its last name may be cut", f"data/{stream}"
                    )
                for line in text.split("\n"):
                    key, colon, value = line.partition(":")
                    if colon:
                        entries[key] = restore_breaks(value.removesuffix("\r"))
        return entries

    @cached_property
    def _texts(self) -> dict[str, str]:
        return self._dictionary("hash_dic")

    @cached_property
    def _types(self) -> dict[str, str]:
        return self._dictionary("type_info_dic")

    def text_of(self, text_id: int) -> str | None:
        """An id that the dictionary lacks stands for itself; the ids of no text give None."""
        if text_id in (0, 2**64 - 1):
            return self._texts.get(str(text_id))
        if not self._texts:
            self.folder.warn("the name dictionary is missing, so names show as numbers", "data")
        return self._texts.get(str(text_id), str(text_id))

    def texts(self, ids: Array) -> Text:
        return Text.named(ids, self.text_of)

    def has_texts(self, ids: Array) -> Array:
        """Which of these ids the dictionary has."""
        labels, codes = factorize(ids)
        return np.array([str(label) in self._texts for label in labels.tolist()], bool)[codes]

    def type_name(self, level: int, number: int) -> str:
        name = self._types.get(f"{level}_{number}")
        return name or WELL_KNOWN_TYPES.get((level, number), str(number))

    def records(self, kind: str, name: str, layout: Layout) -> Array:
        return self.folder.records(rf"(un)?aging\.{kind}\.{name}", layout)

    def _close_events(self, records: Array) -> tuple[Array, int]:
        """Returns the spans, then those made of events; and how many there are of the first."""
        is_event = records["eventFlag"] == abi.MSPROF_EVENT_MARK
        if not is_event.any():
            return records, len(records)
        event_rows, span_rows = np.flatnonzero(is_event), np.flatnonzero(~is_event)
        events = select(records, event_rows)
        opens, closes = _pair_events(events)
        if unpaired := len(events) - 2 * len(opens):
            self.folder.warn(f"{unpaired} event(s) with no other end were left out", "data")
        spans = select(records, np.concatenate([span_rows, event_rows[opens]]))
        spans["endTime"][len(span_rows) :] = events["timeStamp"][closes]
        return spans, len(span_rows)

    @cached_property
    def spans(self) -> Spans:
        stored = self.folder.records(r"(un)?aging\.(api_event|ge_prof_spans)\.data", SPAN)
        # The runtime leaves a start of 0 in a span that was under way when the capture began.
        stored = select(stored, stored["beginTime"] != 0)
        records, first_paired = self._close_events(stored)
        keys, kind = factorize(records["level"].astype(np.int64) << 32 | records["type"])
        kinds = [(key >> 32, self.type_name(*divmod(key, 2**32))) for key in keys.tolist()]
        if unknown := sorted({level for level, _ in kinds} - LEVELS.keys()):
            self.folder.warn(f"spans of the unknown level(s) {unknown} go by number", "data")
        columns = (records[name] for name in ("threadId", "beginTime", "endTime", "itemId"))
        thread, begin, end, item = columns
        return Spans(kind, kinds, thread, begin, end, item, first_paired)

    def _model_names(self, name: str, layout: Layout) -> list[tuple[int, int, str | None]]:
        records = self.records("additional", name, layout)
        times = self.folder.host_clock.time(records["timeStamp"])
        names = self.texts(records["modelName"]).values()
        return list(zip(records["modelId"].tolist(), times.tolist(), names))

    @cached_property
    def load_records(self) -> list[tuple[int, int, str | None]]:
        """The model id, time and name of each EXEOM record."""
        return self._model_names("model_exeom", EXEOM)

    @cached_property
    def graph_names(self) -> list[tuple[int, int, str | None]]:
        """The same for the names that the runtime gives its graphs."""
        return self._model_names("graph_id_map", GRAPH_ID_MAP)

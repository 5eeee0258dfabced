"""A capture's host part: its records' layouts, and its dictionaries."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from ge_prof.analysis._columns.table import Array, Text, factorize
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.folder import Folder
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import Layout, dtype_of, fields_of
from ge_prof.analysis._store.streams import Streams

Kind = tuple[int, str]  # of a span: its level and its name

EXECUTE, LOAD = ((abi.MSPROF_LEVEL_MODEL, name) for name in ("ModelExecute", "ModelLoad"))
LAUNCH = abi.MSPROF_LEVEL_NODE, "launch"
# Around each step of a collective: on its main stream, and on its others.
MASTER, SLAVE = ((abi.MSPROF_LEVEL_COMMUNICATION, name) for name in ("master", "slave"))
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
    (abi.MSPROF_LEVEL_COMMUNICATION, abi.MSPROF_COMMUNICATION_MASTER): "master",
    (abi.MSPROF_LEVEL_COMMUNICATION, abi.MSPROF_COMMUNICATION_SLAVE): "slave",
    (abi.MSPROF_LEVEL_RUNTIME, 64): "PROFILING_ENABLE",
    (abi.MSPROF_LEVEL_RUNTIME, 65): "PROFILING_DISABLE",
    (abi.MSPROF_LEVEL_RUNTIME, 0): "KERNEL_AICORE",
    (abi.MSPROF_LEVEL_RUNTIME, 1): "KERNEL_AICPU",
    (abi.MSPROF_LEVEL_RUNTIME, 66): "KERNEL_AIVEC",
    (abi.MSPROF_LEVEL_RUNTIME, 98): "FLIP_TASK",
}


def restore_breaks(text: str) -> str:
    """ge_prof writes line breaks as their pictures, since the vendor's formats have no escapes."""
    return text.replace("\u240a", "\n").replace("\u240d", "\r")


def info_layout(
    record: type[ctypes.Structure],
    payload: type[ctypes.Structure] | dict[str, tuple[str, int]],
    stamp: str = "timeStamp",
) -> Layout:
    """A compact or additional record. Offsets in a dict count from the record's start."""
    fields = fields_of(record)
    _, base = fields.pop("data")
    inner = payload if isinstance(payload, dict) else fields_of(payload, base)
    return Layout(dtype_of(ctypes.sizeof(record), fields | inner), abi.MSPROF_MAGIC, stamp=stamp)


SPAN = Layout(
    dtype_of(ctypes.sizeof(abi.MsprofApi), fields_of(abi.MsprofApi) | fields_of(abi.MsprofEvent)),
    abi.MSPROF_MAGIC,
    stamp="beginTime",
)
SPAN_STREAMS = r"(un)?aging\.(api_event|ge_prof_spans)\.data"
MARKER = info_layout(abi.MsprofAdditionalInfo, abi.MsprofMarkerInfo, stamp="startTime")
MARKER_STREAMS = r"(un)?aging\.additional\.msproftx"
WIDE_STREAMS = info_layout(abi.MsprofCompactInfo, {"wide": ("u1", 24)})
EXEOM = info_layout(abi.MsprofAdditionalInfo, abi.MsprofExeomLoadInfo)
GRAPH_ID_MAP = info_layout(abi.MsprofAdditionalInfo, abi.MsprofGraphIdInfo)


class Host:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.streams = folder, Streams(folder)
        self.kinds_in: dict[Hashable, list[Kind]] = {}  # the pieces of spans that have been read

    def rest(self) -> None:
        """Frees the dictionary, until it is next wanted."""
        vars(self).pop("_texts", None)

    def _dictionary(self, name: str) -> dict[str, str]:
        entries = {}
        for stream in self.streams.names(rf"(un)?aging\.additional\.{name}"):
            runs = self.streams.runs(stream)
            for data in (bytes(data) for run in runs for _, data in run.read(0, run.size)):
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
        if not self._types and (level, number) not in WELL_KNOWN_TYPES:
            message = (
                "the dictionary of types is missing, so APIs and kinds of task show as numbers"
            )
            self.folder.warn(message, "data")
        return name or WELL_KNOWN_TYPES.get((level, number), str(number))

    def pieces(
        self, pattern: str, layout: Layout, margin: int = 0, with_loads: bool = False
    ) -> list[Piece]:
        """Those for the window. What a load leaves, which is of use later, is in the streams that
        never age."""
        pieces = []
        for name in self.streams.names(pattern):
            is_whole = with_loads and name.startswith("unaging")
            clock = None if is_whole else self.folder.host_clock
            pieces += self.streams.pieces(re.escape(name), layout, clock, margin)
        return pieces

    def is_repeated(self, stamps: Array) -> Array:
        """Whether records date from before the capture, as those of a loaded model do."""
        found: Array = stamps < np.uint64(self.folder.host_clock.ticks(self.folder.start_ns))
        return found

    def records(self, kind: str, name: str, layout: Layout) -> Array:
        return self.streams.records(rf"(un)?aging\.{kind}\.{name}", layout)

    @cached_property
    def has_graphs(self) -> bool:
        """A graph's tasks are sent once, among records that age, so no window can leave any out."""
        return bool(self.streams.names(r".*\.capture_(stream|op)_info"))

    @cached_property
    def is_level_0(self) -> bool:
        settings = self.folder.json("sample.json")
        return settings.get("prof_level", settings.get("profLevel")) in ("level0", "l0")

    @cached_property
    def has_wide_streams(self) -> bool:
        return bool(self.records("compact", "expand_stream_spec", WIDE_STREAMS)["wide"].any())

    def _model_names(self, name: str, layout: Layout) -> list[tuple[int, int, str | None]]:
        records = self.records("additional", name, layout)
        if not len(records):
            return []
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

"""Writes PROF_* folders as CANN does, for tests and benchmarks that have no device.

The layouts are spelt out here, apart from the reader's, so that each checks the other.
"""

from __future__ import annotations

import json
import struct
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

CHIPS = {
    "mini": (0, 19.2),
    "cloud": (1, 100),
    "dc": (4, 38.4),
    "milan": (5, 50),
    "mini_v3": (7, 48),
}
CHIPS |= {
    "tiny": (8, 48),
    "nano": (9, 50),
    "mdc_mini_v3": (11, 48),
    "david": (15, 1000),
    "david_v121": (16, 1000),
}
MARKER, ACL, MODEL, NODE, RUNTIME = 20500, 20000, 15000, 10000, 5000
EXECUTE, LOAD, LAUNCH, FLIP_TASK, FAILURE = 1, 2, 5, 98, 0xF00001
TYPES = {(MODEL, EXECUTE): "ModelExecute", (MODEL, LOAD): "ModelLoad", (MODEL, 8): "model_exeom"}
TYPES |= {
    (NODE, 0): "node_basic_info",
    (NODE, 1): "tensor_info",
    (NODE, 4): "context_id_info",
    (NODE, LAUNCH): "launch",
}
TYPES |= {
    (RUNTIME, 0): "KERNEL_AICORE",
    (RUNTIME, 5): "MEMCPY_ASYNC",
    (RUNTIME, FLIP_TASK): "FLIP_TASK",
}
TYPES |= {(RUNTIME, 802): "task_track", (RUNTIME, 804): "expand_stream_spec"}
TYPES |= {(MARKER, 0): "msproftx"}
HOST_MAGIC, DEVICE_MAGIC = 0x5A5A, 0x6BD3
WALL_US = 1_700_000_000_000_000


class ProfFolder:
    """Host stamps are ns. `anchor` is one instant, by the host's clock and the device's counter."""

    def __init__(
        self, chip: str = "milan", pid: int = 1000, host: str = "host", device: int = 0
    ) -> None:
        self.chip, self.mhz = CHIPS[chip]
        self.pid, self.host, self.device = pid, host, device
        self.thread, self.aging, self.cores = 1, False, (1, 1)
        self.began_ns, self.anchor = 0, (0, 0)
        self.types = dict(TYPES)
        self.settings: dict[str, str | int] = {}  # for sample.json
        self.texts: dict[str, int] = {}
        self.streams: dict[str, bytearray] = defaultdict(bytearray)

    @property
    def is_david(self) -> bool:
        return self.chip >= CHIPS["david"][0]

    def text_id(self, text: str) -> int:
        """The id that CANN's full collector gives ASCII text."""
        high = low = 0
        for byte in text.encode():
            high, low = (high * 29 + byte) % 2**32, (low * 131 + byte) % 2**32
        return self.texts.setdefault(text, high << 32 | low)

    def add_host(self, name: str, data: bytes) -> None:
        self.streams[f"host/data/{'aging' if self.aging else 'unaging'}.{name}"] += data

    def add_device(self, name: str, data: bytes) -> None:
        self.streams[f"device_{self.device}/data/{name}.{self.device}"] += data

    def span(self, level: int, kind: int, begin: int, end: int, item: int = 0) -> None:
        self.add_host(
            "api_event.data",
            struct.pack("<HHII4xQQQ", HOST_MAGIC, level, kind, self.thread, begin, end, item),
        )

    def event(self, level: int, kind: int, time: int, item: int) -> None:
        self.span(level, kind, time, 2**64 - 1, item)

    def info(self, size: int, level: int, kind: int, time: int, payload: bytes) -> None:
        head = struct.pack("<HHIIIQ", HOST_MAGIC, level, kind, self.thread, len(payload), time)
        name = f"{'compact' if size == 64 else 'additional'}.{self.types[level, kind]}"
        self.add_host(name, (head + payload).ljust(size, b"\0"))

    def model_name(self, time: int, model_id: int, name: str) -> None:
        self.info(256, MODEL, 8, time, struct.pack("<QQ", model_id, self.text_id(name)))

    def failure(self, begin: int, end: int, model_id: int, error: str) -> None:
        """ge_prof's record of a failed call, where the runtime reports the executions."""
        self.types[MODEL, FAILURE] = "ge_prof_failure"
        self.info(256, MODEL, FAILURE, begin, struct.pack("<QI4x", end, model_id) + error.encode())

    def node(self, time: int, name: str, op_type: str, engine: int = 0, blocks: int = 1) -> None:
        self.info(
            64,
            NODE,
            0,
            time,
            struct.pack("<QIQII", self.text_id(name), engine, self.text_id(op_type), blocks, 0),
        )

    def contexts(self, time: int, name_id: int, ids: Sequence[int]) -> None:
        self.info(256, NODE, 4, time, struct.pack(f"<QI{len(ids)}I", name_id, len(ids), *ids))

    def track(self, time: int, stream: int, task: int, kind: int = 0, kernel: str = "") -> None:
        kernel_id = self.text_id(kernel) if kernel else 0
        self.info(
            64,
            RUNTIME,
            802,
            time,
            struct.pack("<HHIQQ", self.device, stream, task, kind, kernel_id),
        )

    def marker(self, begin: int, end: int, mark_id: int, text: bytes, piece: int = 0) -> None:
        """A range, as mstx writes it."""
        times = struct.pack("<8xQQQ", begin, end, mark_id)
        payload = struct.pack("<HH8xII4xI4x", 1, piece, self.pid, self.thread, 2) + times
        self.info(256, MARKER, 0, end, payload + bytes(12) + text)

    def launch(
        self, time: int, stream: int, task: int, name: str, op_type: str | None = None
    ) -> None:
        """An operator's launch, which takes 3 ns. At L0 it has no type."""
        self.span(NODE, LAUNCH, time, time + 3, self.text_id(name))
        self.track(time + 1, stream, task)
        if op_type:
            self.node(time + 3, name, op_type)

    def stars(
        self, kind: int, stream: int, task: int, counter: int, context: int = 0, queue_type: int = 0
    ) -> None:
        ids = struct.pack("<I", task) if self.is_david else struct.pack("<HH", stream, task)
        record = struct.pack(
            "<HH4sQ2xH", queue_type << 10 | kind, DEVICE_MAGIC, ids, counter, context
        )
        self.add_device("stars_soc.data", record.ljust(32 if self.is_david else 64, b"\0"))

    def hwts(self, kind: int, stream: int, task: int, counter: int) -> None:
        self.add_device(
            "hwts.data", struct.pack("<BxH2xHQI44x", kind, DEVICE_MAGIC, task, counter, stream)
        )

    def timeline(self, state: int, stream: int, task: int, counter: int) -> None:
        self.add_device(
            "ts_track.data",
            struct.pack(
                "<BBH6xHHHQII", 1, 3, 32, state, stream, task, counter, self.thread, self.device
            ),
        )

    def task(self, stream: int, task: int, begin: int, end: int) -> None:
        """A task's start and end, in the chip's own family of records."""
        for is_end, counter in enumerate((begin, end)):
            if self.chip == CHIPS["mini"][0]:
                self.timeline(2 + is_end, stream, task, counter)
            elif self.chip in (CHIPS["cloud"][0], CHIPS["dc"][0]):
                self.hwts(is_end, stream, task, counter)
            else:
                self.stars(is_end, stream, task, counter)

    def keypoint(
        self, tag: int, iteration: int, model: int, counter: int, stream: int = 0, task: int = 0
    ) -> None:
        tail = (
            struct.pack("<HHI", tag, stream, task)
            if self.is_david
            else struct.pack("<HHH2x", stream, task, tag)
        )
        self.add_device(
            "ts_track.data", struct.pack("<BBH4xQQQ", 1, 10, 40, counter, iteration, model) + tail
        )

    def flip(self, stream: int, number: int, task: int, counter: int) -> None:
        self.add_device(
            "ts_track.data",
            struct.pack("<BBH4xQHH2xH16x", 1, 14, 40, counter, stream, number, task),
        )

    def counters(
        self,
        kind: int,
        stream: int,
        task: int,
        context: int,
        cycles: int,
        values: Sequence[int],
        times: Sequence[int] = (0, 0),
        types: tuple[int, int] = (0, 0),
    ) -> None:
        if self.is_david:
            body = struct.pack("<IQ2xH12x10Q", task, cycles, context, *values)
        else:
            body = struct.pack(
                "<HH8xBxHH10xQ8x8Q", stream, task, types[0], context, types[1], cycles, *values
            )
        self.add_device(
            "ffts_profile.data", struct.pack("<HH108sQQ", kind, DEVICE_MAGIC, body, *times)
        )

    def _text_files(self, on_device: bool) -> dict[str, str]:
        frequencies = {
            "hwts_frequency": str(self.mhz),
            "aic_frequency": "1000",
            "aiv_frequency": "1000",
        }
        cores = dict(zip(("ai_core_num", "aiv_num"), self.cores))
        info = {
            "version": "1.0",
            "platform_version": str(self.chip),
            "drvVersion": 467992,
            "pid": str(self.pid),
            "hostname": self.host,
            "memoryTotal": 0,
            "netCard": [],
            "CPU": [{"Frequency": ""}],
            "devices": str(self.device) if on_device else "",
            "DeviceInfo": [frequencies | cores] if on_device else [],
        }
        start = {"collectionTimeBegin": str(WALL_US), "clockMonotonicRaw": str(self.began_ns)}
        anchor = f"clock_monotonic_raw: {self.anchor[0]}\ncntvct: {{}}\n"
        heading = f"Device{self.device}" if on_device else "Host"
        files = {
            "info.json": json.dumps(info),
            "start_info": json.dumps(start),
            "host_start.log": f"[{heading}]\n{anchor.format(self.anchor[0])}cntvct_diff: 0\n",
        }
        if on_device:
            files["dev_start.log"] = anchor.format(self.anchor[1])
            files = {f"{name}.{self.device}": text for name, text in files.items()}
        return files | {"sample.json": json.dumps(self._settings(on_device))}

    def _settings(self, on_device: bool) -> dict[str, str | int]:
        """Without any one of these keys, msprof's C++ path exports nothing, or no operators."""
        blank = ["llc_profiling", "ai_core_profiling_mode"]
        settings: dict[str, str | int] = {"devices": str(self.device if on_device else 64)}
        if on_device:
            kinds = ("profiling", "metrics", "profiling_events", "profiling_mode")
            blank += [f"{core}_{kind}" for core in ("ai_core", "aiv") for kind in kinds]
            settings |= {"aicore_sampling_interval": 10, "aiv_sampling_interval": 10}
        return settings | dict.fromkeys(blank, "") | self.settings

    def write(self, parent: Path, slice_size: int = 2_000_000 // 1280 * 1280) -> Path:
        """Slices are cut at `slice_size`, whether or not a record ends there."""
        folder = parent / f"PROF_000001_20231114221320000_{self.pid:08d}GENERATE"
        lines = {
            "hash_dic": [f"{number}:{text}\n" for text, number in self.texts.items()],
            "type_info_dic": [
                f"{level}_{kind}:{name}\n" for (level, kind), name in self.types.items()
            ],
        }
        streams: dict[str, bytes | bytearray] = dict(self.streams)
        streams |= {
            f"host/data/unaging.additional.{name}": "".join(text).encode()
            for name, text in lines.items()
        }
        for part in {name.partition("/")[0] for name in streams}:
            (folder / part / "data").mkdir(parents=True, exist_ok=True)
            for name, text in self._text_files(part != "host").items():
                (folder / part / name).write_text(text)
        for name, data in streams.items():
            for number, start in enumerate(range(0, len(data), slice_size)):
                (folder / f"{name}.slice_{number}").write_bytes(data[start : start + slice_size])
        return folder

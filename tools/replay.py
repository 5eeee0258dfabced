"""Turns a recorded case, in the text form of CANN's collector tests, into a PROF_* folder.

The chip is the name of the case's parent folder. A case has no clock anchors, so its first device
record is placed just after its last host record.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from prof_folders import CHIPS, LAUNCH, NODE, ProfFolder

GAP_NS = 1000


class Case:
    """Each method takes the columns of one line of its file."""

    def __init__(self, chip: str) -> None:
        self.folder = ProfFolder(chip)
        self.host_times: list[int] = []
        self.counters: list[int] = []
        self._nodes: dict[int, list[tuple[int, str]]] = {}

    def _host(self, aging: int, thread: int, *times: int) -> ProfFolder:
        self.folder.aging, self.folder.thread = bool(aging), thread
        self.host_times += times
        return self.folder

    def _device(self, counter: int) -> ProfFolder:
        self.counters.append(counter)
        return self.folder

    def node(
        self, aging: int, _kind: int, _level: int, thread: int, time: int, name: str, op_type: str
    ) -> None:
        self._nodes.setdefault(thread, []).append((time, name))
        engine = 6 if op_type == "FFTS_PLUS" else 0
        self._host(aging, thread, time).node(time, name, op_type, engine)

    def span(self, aging: int, kind: int, level: int, thread: int, begin: int, end: int) -> None:
        """A launch's item is its operator's name, which the case gives only in its node file."""
        names = [name for time, name in self._nodes.get(thread, ()) if begin < time <= end]
        item = self.folder.text_id(names[-1]) if names and (level, kind) == (NODE, LAUNCH) else 0
        self._host(aging, thread, begin, end).span(level, kind, begin, end, item)

    def event(self, aging: int, kind: int, level: int, thread: int, time: int, model: int) -> None:
        self._host(aging, thread, time).event(level, kind, time, model)

    def track(
        self,
        aging: int,
        _kind: int,
        _level: int,
        thread: int,
        time: int,
        device: int,
        stream: int,
        task: int,
    ) -> None:
        self.folder.device = device
        self._host(aging, thread, time).track(time, stream, task)

    def context(
        self,
        aging: int,
        _kind: int,
        _level: int,
        thread: int,
        time: int,
        name_id: int,
        _count: int,
        *ids: int,
    ) -> None:
        self._host(aging, thread, time).contexts(time, name_id, ids)

    def timeline(
        self, state: int, thread: int, _device: int, stream: int, task: int, counter: int
    ) -> None:
        self.folder.thread = thread
        self._device(counter).timeline(state, stream, task, counter)

    def keypoint(
        self, tag: int, iteration: int, model: int, stream: int, task: int, counter: int
    ) -> None:
        self._device(counter).keypoint(tag, iteration, model, counter, stream, task)

    def hwts(self, kind: int, _unused: int, task: int, stream: int, counter: int) -> None:
        self._device(counter).hwts(kind, stream, task, counter)

    def stars(self, kind: int, task: int, stream: int, high: int, low: int) -> None:
        self._device(high << 32 | low).stars(kind, stream, task, high << 32 | low)

    def ffts_counters(
        self,
        kind: int,
        task: int,
        stream: int,
        context: int,
        _ffts_type: int,
        cycles: int,
        *values: int,
    ) -> None:
        self.folder.counters(kind, stream, task, context, cycles, values)

    def david_counters(
        self,
        kind: int,
        task: int,
        stream: int,
        context: int,
        start: int,
        end: int,
        cycles: int,
        *values: int,
    ) -> None:
        self.folder.counters(kind, stream, task, context, cycles, values, (start, end))


# In this order: nodes name the launches, and tracks say which device it is.
FILES: dict[str, Callable[..., None]] = {
    "host_node_basic_data": Case.node,
    "host_api_data": Case.span,
    "host_event_data": Case.event,
    "host_runtime_track_data": Case.track,
    "host_context_data": Case.context,
    "device_ts_timeline_data": Case.timeline,
    "device_ts_keypoint_data": Case.keypoint,
    "device_hwts_data": Case.hwts,
    "device_ffts_acsq_data": Case.stars,
    "device_stars_acsq_data": Case.stars,
    "device_ffts_ctx_data": Case.stars,
    "device_ffts_pmu_data": Case.ffts_counters,
    "device_david_pmu_data": Case.david_counters,
}
NUMBERS_IN_A_NODE = 5


def read_case(path: Path) -> ProfFolder:
    """Raises ValueError, with the file and the line."""
    chip = path.resolve().parent.name
    if chip not in CHIPS:
        raise ValueError(f"{path}: its parent must be named for a chip: {', '.join(CHIPS)}")
    case = Case(chip)
    present = [
        (path / f"{name}.txt", take)
        for name, take in FILES.items()
        if (path / f"{name}.txt").exists()
    ]
    if not present:
        raise ValueError(f"{path}: no host_*.txt or device_*.txt files")
    for file, take in present:
        for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
            words = line.split()
            count = NUMBERS_IN_A_NODE if take is Case.node else len(words)
            try:
                if words:
                    take(case, *map(int, words[:count]), *words[count:])
            except Exception as error:
                raise ValueError(
                    f"{file}:{number}: the columns are not this file's: {error}"
                ) from None
    case.folder.began_ns = max(min(case.host_times, default=0) - GAP_NS, 0)
    case.folder.anchor = max(case.host_times, default=0) + GAP_NS, min(case.counters, default=0)
    return case.folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, metavar="CASE")
    parser.add_argument("out", type=Path, metavar="OUT", help="the folder to make the capture in")
    options = parser.parse_args()
    try:
        folder = read_case(options.case)
        options.out.mkdir(parents=True, exist_ok=True)
        folder.pid += len(list(options.out.glob("PROF_*")))  # so that cases can share a folder
        print(folder.write(options.out))
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

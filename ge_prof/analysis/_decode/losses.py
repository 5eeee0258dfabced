"""Holds the host's launches against a device's tasks, and says what either side has lost."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, distinct, group_rows, text
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._decode.launches import runs_an_operator
from ge_prof.analysis._decode.ts_track import KEYPOINT
from ge_prof.analysis._store.window import ALWAYS, EARLIEST

RUN_OF_MODEL, AI_CPU = "MODEL_EXECUTE", "KERNEL_AICPU"  # some chips log neither
FIRST, LAST = "PROFILING_ENABLE", "PROFILING_DISABLE"  # tasks of CANN's collector
SLACK_NS = 10**7
LONGEST_EDGE_NS = 2 * 10**9  # for which a device is still logged when the host no longer is
NO_LOG = "kernels were launched, but its log of tasks is missing, or another process had the device"
LOST = "{:,} of {:,} launches have no task in its log, so its figures are too low; {}"
OVERRUN = "the driver overwrites a log that is not read in time"
CANCELLED = "they may have been cancelled after an unfinished task"
HOST_CUT = (
    "the host's records end {:,.3f} s before this device's, so later tasks lack their launches"
)
FINALIZED = "; CANN does that once the program has called aclprofFinalize, even in vain"
UNMATCHED = (
    "{:,} of {:,} launches could not be matched with tasks, though the log has about as many left "
    "over; those lack their names or have wrong ones"
)
KERNEL_QUEUES = (UNKNOWN, 0, 1, 2)


def _by_stream_and_kind(sent: Table) -> Iterable[tuple[tuple[int, str], int, int]]:
    """Each pair, with its count and its latest time."""
    kinds = text(sent, "kind")
    codes, examples = group_rows([sent["stream"], kinds.codes])
    latest = np.full(len(examples), EARLIEST)
    np.maximum.at(latest, codes, sent["time"])
    keys = zip(sent["stream"][examples].tolist(), map(str, kinds[examples].values()))
    return zip(keys, np.bincount(codes).tolist(), latest.tolist())


class Losses:
    def __init__(self, capture: Capture, device: Device) -> None:
        self._capture, self._device = capture, device
        self._lock = threading.Lock()
        self._sent, self._ran = Counter[tuple[int, str]](), Counter[tuple[int, str]]()
        self._kinds: set[str | None] = set()
        self._reached: dict[int, int] = {}  # by stream, when its last task to run was launched
        self._last_sent = self._last_ran = self._last_unknown = EARLIEST
        self._left_over = 0  # kernels with no launch, or with one that another has too

    def _counted(self, sent: Table) -> Array:
        """A static model is one launch for each run."""
        kinds = text(sent, "kind").where(lambda x: runs_an_operator(x) or x == RUN_OF_MODEL)
        found: Array = kinds & ~sent["in_load"] & self._device.folder.chosen.holds(sent["time"])
        return found

    def note_sent(self, sent: Table) -> None:
        self._kinds.update(text(sent, "kind").trimmed().labels)
        self._last_sent = int(sent["time"].max(initial=self._last_sent))
        narrow = Table({"stream": sent["stream"], "time": sent["time"], "kind": text(sent, "kind")})
        if len(counted := narrow[self._counted(sent)]):
            self._sent.update({key: count for key, count, _ in _by_stream_and_kind(counted)})

    def note_ran(self, sent: Table, rows: Array, tasks: Table) -> None:
        """Tasks, and their rows in `sent`. It is for any thread."""
        starts, is_counted = tasks["start_ns"], self._counted(sent)
        is_whole = tasks["context"] == UNKNOWN
        unknown = starts[(rows < 0) & is_whole][
            np.isin(tasks["queue_type"][(rows < 0) & is_whole], KERNEL_QUEUES)
        ]
        ran = np.zeros(len(sent) + 1, bool)
        ran[rows] = True
        narrow = Table({"stream": sent["stream"], "time": sent["time"], "kind": text(sent, "kind")})
        counted = narrow[ran[:-1] & is_counted]
        matched = int((np.append(is_counted, False)[rows] & is_whole).sum())
        groups = list(_by_stream_and_kind(counted)) if len(counted) else []
        with self._lock:
            self._last_ran = int(starts.max(initial=self._last_ran))
            self._last_unknown = int(unknown.max(initial=self._last_unknown))
            self._left_over += len(unknown) + max(matched - len(counted), 0)
            for key, count, latest in groups:
                self._ran[key] += count
                self._reached[key[0]] = max(latest, self._reached.get(key[0], EARLIEST))

    def _queued(self, stretches: Iterable[Table], streams: set[int], until_ns: int) -> int:
        """Launches that follow their stream's last task, and so may only have been waiting."""
        count = 0
        for sent in stretches:
            sent = sent[self._counted(sent) & (sent["time"] <= until_ns)]
            for stream in streams & set(distinct(sent["stream"]).tolist()):
                times = sent["time"][sent["stream"] == stream]
                count += int((times > self._reached.get(stream, EARLIEST)).sum())
        return count

    def _warn_of_hosts_end(self) -> None:
        silence_ns = self._last_unknown - self._last_sent
        is_whole = self._capture.is_closed and self._device.folder.window == ALWAYS
        has_no_end = FIRST in self._kinds and LAST not in self._kinds
        if is_whole and self._kinds and silence_ns > (SLACK_NS if has_no_end else LONGEST_EDGE_NS):
            self._device.folder.warn(HOST_CUT.format(silence_ns / 1e9) + FINALIZED * has_no_end)

    def conclude(self, sent_since: Callable[[int], Iterable[Table]], is_stuck: bool) -> None:
        """`is_stuck` says that a task hung or faulted, which holds up those behind it."""
        self._warn_of_hosts_end()
        unlogged = {RUN_OF_MODEL, AI_CPU} - {kind for _, kind in self._ran} if self._ran else set()
        sent = Counter({key: n for key, n in self._sent.items() if key[1] not in unlogged})
        total, missing = sum(sent.values()), sent - self._ran
        self._capture.launched[self._device.number] = total, sum(missing.values())
        is_silent = self._last_ran == EARLIEST and self._device.folder.window == ALWAYS
        has_run = missing or (self._kinds and self._device.ts_track[KEYPOINT].blocks)
        if is_silent and has_run and self._capture.is_closed:
            self._device.folder.warn(NO_LOG)
        if is_silent or not missing:
            return
        streams = {stream for stream, _ in missing}
        since_ns = min(self._reached.get(stream, EARLIEST) for stream in streams)
        # A device that has fallen silent has no queue, unless it is stuck or its log is to come.
        may_follow = is_stuck or not self._capture.is_closed
        until_ns = self._last_sent if may_follow else self._last_ran + SLACK_NS
        if (count := sum(missing.values())) > self._queued(sent_since(since_ns), streams, until_ns):
            why = f"{OVERRUN}, or {CANCELLED}" if is_stuck else OVERRUN
            are_there = count * 0.9 <= self._left_over <= count * 1.1
            self._device.folder.warn((UNMATCHED if are_there else LOST).format(count, total, why))

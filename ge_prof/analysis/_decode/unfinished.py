"""Tasks whose start was logged and whose end was not.

One is stuck if a later task of its stream ran, or if it was open for a second and ten times as
long as any that ended: it hung or faulted, or an overrun took its end. A closed capture leaves
out those that its end cut within 0.1 s.
"""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.joins import Pairing, Timeline, take
from ge_prof.analysis._columns.table import Table, extend, without
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import UNKNOWN, Device

# A task's fate. One that is CUT may only have been running when the log ended.
ENDED, CUT, STUCK = range(3)
LEAST_CUT_NS, LEAST_STUCK_NS = 10**8, 10**9
STUCK_FACTOR = 10  # over the longest task that did end
PATIENCE_NS = 10**9  # for an end, once a later task of its stream has run
CLOSING_NS = 3 * 10**9  # from the end of a device's log to the capture's, at most
BUFFERED_NS = 2 * 10**9  # by which an open capture's log may lag the host's records


def end_of_log(capture: Capture, device: Device, last_ns: int) -> int:
    """A time up to which the device was surely logged. `last_ns` is that of its last record."""
    times = capture.extent() + device.clock.time(device.later_anchors["counter"][-1:]).tolist()
    times = [time - BUFFERED_NS * (not capture.is_closed) for time in times]
    for anchor in device.folder.anchors[1:]:
        closed_ns = device.folder.to_wall(anchor.raw_ns)
        times = [min(time, closed_ns) for time in times] + [closed_ns - CLOSING_NS]
    return max([last_ns, *times])


def take_unfinished(
    device: Device, pairing: Pairing, ended: Table, now_ns: int, end_ns: int | None, longest_ns: int
) -> Table:
    """Takes from `pairing` the starts that will have no end, as tasks that last until their
    stream's next. At the log's end, `end_ns`, that is all of them."""
    starts, clock = pairing.open, device.clock
    later = Timeline(ended["stream"], ~ended["begin"])  # backwards in time
    rows = later.latest(starts["stream"], ~starts["counter"])
    is_whole = (starts["context"] == UNKNOWN) & (starts["stream"] != UNKNOWN)
    is_passed = (rows >= 0) & is_whole
    ages = (end_ns or now_ns) - clock.time(starts["counter"])
    is_over = (is_passed & (ages > PATIENCE_NS)) | (end_ns is not None)
    too_long = max(LEAST_STUCK_NS, STUCK_FACTOR * longest_ns)
    last = np.maximum(np.uint64(clock.ticks(end_ns or now_ns)), starts["counter"])
    tasks = extend(
        without(starts, "counter", "is_start"),
        begin=starts["counter"],
        end=np.where(is_passed, take(ended["begin"], rows, 0), last),
        fate=np.where(is_passed | (ages >= too_long), STUCK, CUT).astype(np.int8),
    )
    pairing.open = starts[~is_over]
    found: Table = tasks[is_over]
    return found

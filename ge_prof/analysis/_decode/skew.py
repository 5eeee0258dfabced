"""How far a device's clock is from the host's, as the launches themselves show it.

A task's lag is the time from its launch to its start. It cannot be negative, and on an idle device
it is a few microseconds. So the least lags trace the skew, which for two crystals is a line.

A clock that is ahead looks like a queue. It is corrected only if the whole log is late by over
0.1 s, or by more than a round of task ids. Otherwise tasks keep their names by the order of the
wraps that both sides log. A large capture is judged from 24 samples, and a window from its own
records. Under 2 µs is left alone.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, distinct
from ge_prof.analysis._decode.chips import stars
from ge_prof.analysis._decode.device import Device, Log
from ge_prof.analysis._decode.families import log_of, starts_in
from ge_prof.analysis._decode.host import LOAD
from ge_prof.analysis._decode.launches import TRACK, TRACK_STREAMS, Launches, on_device
from ge_prof.analysis._decode.matching import DESTROYED, MAX_DRIFT_NS, key_of, latest_sent
from ge_prof.analysis._decode.ts_track import FLIP
from ge_prof.analysis._store.clock import LONGEST_NS, Clock, Correction

FEW_BLOCKS, PROBES, PROBE_RECORDS = 3, 24, 4096  # a log of more blocks is only sampled
EDGE_NS = 10**8  # a device's log may begin and end this far from the host's for no reason of skew
LOOK_BACK_NS, LOOK_AHEAD_NS = 10**8, 15 * 10**7
NEIGHBOURS = 64  # that must agree on a lag far below those before
LEAST_LAG_NS, IDLE_LAG_NS, LEAST_SKEW_NS = 1000, 5000, 2000
LEAST_SLOPED_NS = 10**8  # over a shorter time, drift is lost in noise
SLOPE_STEPS = 48


def ends_of_log(device: Device) -> Array:
    """Some of its first counters and some of its last. Two families have them in one place."""
    found: Array = device.streams.ends(device.pattern("(stars_soc|hwts)"), stars.LONG)["counter"]
    return found


def offset_of_ends(device: Device) -> int:
    """How much later the device's log lies than the host's, if both of its ends do. That pairs the
    two by their order, which time cannot do once the skew is longer than a round of task ids."""
    logged = ends_of_log(device)
    tracks = on_device(device.host.streams.ends(TRACK_STREAMS, TRACK), device.number)
    sent = device.host.folder.host_clock.time(tracks["timeStamp"])
    sent = sent[sent >= device.host.folder.start_ns]
    if not len(logged) or not len(sent):
        return 0
    ran = device.anchored.time(logged)
    first, last = int(ran.min()) - int(sent.min()), int(ran.max()) - int(sent.max())
    nearer = min(first, last, key=abs)
    return nearer if first * last > 0 and abs(nearer) > EDGE_NS else 0


def _by_flips(device: Device, launches: Launches, offset: int) -> Correction | None:
    """Both sides number a stream's wraps, which pairs them whatever the clocks say. That finds a
    skew which grew while the device rested. Only what no queue can explain is corrected."""
    sent, logged = on_device(launches.flips, device.number), device.ts_track[FLIP].between()
    sent = sent[sent["taskId"] >> 16 != DESTROYED]
    if not len(sent):
        return None
    stream = np.bincount(sent["streamId"]).argmax()
    sent, logged = sent[sent["streamId"] == stream], logged[logged["stream"] == stream]
    numbers = sent["taskId"] >> 16, logged["number"]
    if any(len(distinct(own)) < len(own) for own in numbers):
        return None
    _, of_host, of_device = np.intersect1d(*numbers, return_indices=True)
    made = device.host.folder.host_clock.time(sent["timeStamp"][of_host])
    ran = device.anchored.time(logged["counter"][of_device])
    # No queue holds a whole round of ids.
    if not (ran - offset < made - EDGE_NS).any() and not (ran[:-1] - offset > made[1:]).any():
        return None
    made = made + IDLE_LAG_NS
    if made[0] > (began := device.anchored.anchor_ns) and ran[0] > began + offset:
        made, ran = np.append(began, made), np.append(began + offset, ran)
    if (np.diff(made) <= 0).any() or (np.diff(ran) <= 0).any():
        return None
    shifts = made - ran
    end = device.anchored.time(ends_of_log(device)).max(initial=ran[-1]) + 1
    drift = np.median(np.diff(shifts) / np.diff(ran)) if len(ran) > 1 else 0
    last = shifts[-1] + int(drift * (end - ran[-1]))
    return Correction(np.append(ran, end), np.append(shifts, last))


def _probes(log: Log) -> Iterator[Table]:
    blocks = log.records.blocks
    is_small = len(blocks) <= FEW_BLOCKS
    for block in blocks[:: -(-len(blocks) // PROBES) or 1]:
        yield starts_in(log, block.load()[: None if is_small else PROBE_RECORDS])
    if not is_small:
        yield starts_in(log, blocks[-1].load()[-PROBE_RECORDS:])


def _credible(lags: Array, offset: int) -> Array:
    """A task whose own record is missing can take one from a later round of ids."""
    groups = np.pad(lags, (0, -len(lags) % NEIGHBOURS), "symmetric").reshape(-1, NEIGHBOURS)
    usual = np.repeat(np.median(groups, axis=1), NEIGHBOURS)[: len(lags)]
    found: Array = lags >= np.minimum(usual, offset) - MAX_DRIFT_NS
    return found


def _lags(
    device: Device, clock: Clock, launches: Launches, offset: int
) -> Iterator[tuple[Array, Array]]:
    """Some starts and their lags. Each probe looks for launches where the one before found them."""
    log, host_clock = log_of(device), device.host.folder.host_clock
    latest = offset = offset - EDGE_NS // 2 * (offset > 0)
    for starts in filter(len, _probes(log)):
        times = clock.time(starts["counter"])
        low = max(int(times.min()) - offset - LOOK_BACK_NS, device.host.folder.start_ns)
        high = int(times.max() + np.ptp(times) // 100) - offset + LOOK_AHEAD_NS  # with any drift
        reach = host_clock.ticks(low), host_clock.ticks(high)
        tracks = on_device(launches.tracks.between(*reach), device.number)
        tracks = tracks[launches.around(LOAD, *reach).of(tracks) < 0]
        sent = host_clock.time(tracks["timeStamp"])
        host_keys = key_of(tracks["streamId"], tracks["taskId"], log.has_streams)
        keys = key_of(starts["stream"], starts["task"], log.has_streams)
        rows = latest_sent(host_keys, sent, keys, times - offset, int(LONGEST_NS))
        if len(times := times[rows >= 0]):
            lags = times - sent[rows[rows >= 0]]
            is_credible = _credible(lags, offset)
            offset = min(int(lags[is_credible].min()), max(latest, 0))
            yield times[is_credible], lags[is_credible]


def _line_below(times: Array, lags: Array, since_ns: int) -> Correction:
    """The falling line that lies closest below all the lags. A rise may be only a growing queue."""
    ends = np.array([times.min(), times.max() + 1])
    spread, slope = (times - ends[0]).astype(np.float64), 0.0
    if ends[1] - ends[0] >= LEAST_SLOPED_NS:
        steepest, middle = -1.0, spread.mean()
        for _ in range(SLOPE_STEPS):
            tried = (steepest + slope) / 2
            touches_late = spread[(lags - tried * spread).argmin()] > middle
            steepest, slope = (steepest, tried) if touches_late else (tried, slope)
    height, first = (lags - slope * spread).min(), ends[0]
    if slope:  # back to where the clocks agreed, if that is within the capture
        ends[0] = max(first + int(max(height / -slope, -LONGEST_NS)), min(since_ns, first))
    heights = height + slope * (ends - first)
    return Correction(ends, np.ceil(LEAST_LAG_NS - heights).astype(np.int64))


def _by_lags(device: Device, clock: Clock, launches: Launches, offset: int) -> Correction | None:
    if not (found := list(_lags(device, clock, launches, offset))):
        return None
    times, lags = map(np.concatenate, zip(*found))
    if lags.min() < -LEAST_SKEW_NS:
        is_early = lags < 0
        return _line_below(times[is_early], lags[is_early], int(times.min()))
    # A queue also makes tasks late, but not the whole log, with most of them by the same time.
    least = int(lags.min())
    is_late = offset > 0 and len(lags) >= NEIGHBOURS and np.median(lags) - least < EDGE_NS < least
    return Correction(times[:1], np.array([LEAST_LAG_NS - least])) if is_late else None


def aligned_clock(device: Device, launches: Launches) -> Clock:
    """The device's anchored clock, with what corrections it needs."""
    offset = offset_of_ends(device)
    by_flips = _by_flips(device, launches, offset)
    clock = device.anchored.corrected(by_flips)
    return clock.corrected(_by_lags(device, clock, launches, 0 if by_flips else offset))

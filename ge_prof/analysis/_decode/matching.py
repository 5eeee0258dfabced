"""Finds the host's record of each device task.

Task ids wrap at 16 bits, stream ids are reused, and a static model's tasks are sent once and run
many times. So a task's key is its stream, its id and its round, and among the host's records with
that key, the latest before it ran is taken.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import Timeline, take, time_order
from ge_prof.analysis._columns.table import Array, distinct
from ge_prof.analysis._decode.device import DAVID, UNKNOWN, Device, Tasks
from ge_prof.analysis._decode.ts_track import FLIP
from ge_prof.analysis._store.clock import Clock

DESTROYED = 0xFFFF  # the flip number of a stream that has gone
MAX_DRIFT_NS = 50_000_000
MAX_EARLY = 4096  # tasks that can overtake their flip


class Side(NamedTuple):
    """Tasks or flips, of the host or of the device. For flips, `task` is 0 at a destruction."""

    stream: Array
    task: Array
    time: Array

    def of(self, rows: Array) -> Side:
        return Side(*(column[rows] for column in self))


def _rounds(tasks: Side, flips: Side, streams: Array) -> Array:
    """How many flips came before each task of these streams."""
    rounds = np.zeros(len(tasks.task), np.int64)
    for stream in streams.tolist():
        rows = np.flatnonzero(tasks.stream == stream)
        rows = rows[time_order(tasks.time[rows])]
        own = flips.of(np.flatnonzero(flips.stream == stream))
        firsts = np.searchsorted(tasks.time[rows], own.time)
        # A flip with a task id came late: the smaller ids just before it are of the new round.
        for flip in np.flatnonzero(own.task).tolist():
            before = tasks.task[rows[max(firsts[flip] - MAX_EARLY, 0) : firsts[flip]]][::-1]
            firsts[flip] -= np.append(before >= own.task[flip], True).argmax()
        rounds[rows] = np.searchsorted(np.sort(firsts), np.arange(len(rows)), side="right")
    return rounds


def _are_the_same_flips(on_host: Array, on_device: Array) -> bool:
    """The capture's start or end may part a flip's two records. The device's comes second."""
    return len(on_host) == len(on_device) and bool(on_device.min() >= on_host.min() - MAX_DRIFT_NS)


def _countable_streams(host: Side, device: Side, on_host: Side) -> Array:
    """Those whose ids repeat and whose flips both sides have. The others go by time alone."""
    streams = [
        stream
        for stream in np.intersect1d(host.stream, device.stream).tolist()
        if _are_the_same_flips(
            host.time[host.stream == stream], device.time[device.stream == stream]
        )
    ]
    keys = np.sort(on_host.stream << 32 | on_host.task)
    return np.intersect1d(streams, distinct(keys[1:][keys[1:] == keys[:-1]] >> 32))


def _latest(host_keys: Array, host_times: Array, keys: Array, times: Array) -> Array:
    """The two clocks drift, so a record that repeats a key counts from a little before its time."""
    timeline = Timeline(host_keys, host_times)
    earlier, later = timeline.rows[:-1], timeline.rows[1:]
    repeats = host_keys[earlier] == host_keys[later]
    if repeats.any():
        earlier, later, host_times = earlier[repeats], later[repeats], host_times.copy()
        host_times[later] -= np.minimum(
            (host_times[later] - host_times[earlier]) // 100, MAX_DRIFT_NS
        )
        timeline = Timeline(host_keys, host_times)
    return timeline.latest(keys, times + 1, or_first=True)


def match(
    device: Device, host_clock: Clock, tasks: Tasks, starts: Array, flips_are_whole: bool
) -> Array:
    """Each task's row in `device.launches`, or -1."""
    launches = device.launches
    here = launches.device == device.number
    rows = np.flatnonzero(here & ~launches.is_flip)
    ids, times = launches.task.astype(np.int64), host_clock.time(launches.stamp)
    if device.chip in DAVID or (len(starts) and tasks.stream[0] == UNKNOWN):
        return take(rows, _latest(ids[rows], times[rows], tasks.task, starts))

    sent = Side(launches.stream.astype(np.int64), ids & 0xFFFF, times)
    on_host, on_device = sent.of(rows), Side(tasks.stream, tasks.task, starts)
    keys = [side.stream << 16 | side.task for side in (on_host, on_device)]
    logged = device.ts_track[FLIP]
    if flips_are_whole and len(logged):
        host_flips = sent._replace(task=sent.task * (ids >> 16 != DESTROYED)).of(
            here & launches.is_flip
        )
        device_flips = Side(
            logged["stream"].astype(np.int64),
            logged["task"] * (logged["number"] != DESTROYED),
            device.clock.time(logged["counter"]),
        )
        streams = _countable_streams(host_flips, device_flips, on_host)
        keys[0] |= _rounds(on_host, host_flips, streams) << 32
        keys[1] |= _rounds(on_device, device_flips, streams) << 32
    return take(rows, _latest(keys[0], on_host.time, keys[1], starts))

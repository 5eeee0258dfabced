"""Finds the host's record of each device task.

Task ids wrap at 16 bits, stream ids are reused, and a static model's tasks are sent once and run
many times. So a task's key is its stream, its id and its round, and among the host's records with
that key, the latest before it ran is taken. A flip is the record that ends a round.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import Timeline, stable_order, time_order
from ge_prof.analysis._columns.table import Array, Table, distinct, repeat
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.launches import on_device
from ge_prof.analysis._decode.ts_track import FLIP

DESTROYED = 0xFFFF  # the flip number of a stream that has gone
MAX_DRIFT_NS = 50_000_000
MAX_EARLY = 4096  # tasks that can overtake their flip
MAX_REMEMBERED = 1 << 18  # records that were not sent in a load


class Side(NamedTuple):
    """Tasks or flips, of the host or of the device. For flips, `task` is 0 at a destruction."""

    stream: Array
    task: Array
    time: Array

    def of(self, rows: Array) -> Side:
        return Side(*(column[rows] for column in self))


def _rounds(tasks: Side, flips: Side, streams: list[int]) -> Array:
    """How many flips came before each task of these streams."""
    rounds = np.zeros(len(tasks.task), np.int64) if streams else repeat(0, len(tasks.task))
    for stream in streams:
        rows = np.flatnonzero(tasks.stream == stream)
        rows = rows[time_order(tasks.time[rows])]
        own = flips.of(np.flatnonzero(flips.stream == stream))
        firsts = np.searchsorted(tasks.time[rows], own.time)
        # A flip with a task id came late: the smaller ids just before it are of the new round. One
        # that follows all of these tasks may be far off, so they must show the wrap themselves.
        for flip in np.flatnonzero((own.task > 0) & (firsts > 0)).tolist():
            floor = max(firsts[flip] - MAX_EARLY, firsts[flip - 1] if flip else 0)
            is_old = tasks.task[rows[floor : firsts[flip]]][::-1] >= own.task[flip]
            if is_old.any() or firsts[flip] < len(rows):
                firsts[flip] -= np.append(is_old, True).argmax()
        rounds[rows] = np.searchsorted(np.sort(firsts), np.arange(len(rows)), side="right")
    return rounds


def _are_the_same_flips(on_host: Array, on_device: Array) -> bool:
    """The capture's start or end may part a flip's two records. The device's comes second."""
    return len(on_host) == len(on_device) and bool(on_device.min() >= on_host.min() - MAX_DRIFT_NS)


def key_of(streams: Array, tasks: Array, has_streams: bool) -> Array:
    ids = tasks.astype(np.int64)
    keys: Array = streams.astype(np.int64) << 16 | ids & 0xFFFF if has_streams else ids
    return keys


def latest_sent(
    host_keys: Array,
    host_times: Array,
    keys: Array,
    times: Array,
    most_drift_ns: int = MAX_DRIFT_NS,
) -> Array:
    """The two clocks drift, so a record that repeats a key counts from a little before its time."""
    timeline = Timeline(host_keys, host_times)
    earlier, later = timeline.rows[:-1], timeline.rows[1:]
    repeats = host_keys[earlier] == host_keys[later]
    if repeats.any():
        earlier, later, host_times = earlier[repeats], later[repeats], host_times.copy()
        host_times[later] -= np.minimum(
            (host_times[later] - host_times[earlier]) // 100, most_drift_ns
        )
        timeline = Timeline(host_keys, host_times)
    return timeline.latest(keys, times + 1, or_first=True)


class Matcher:
    """For one device. Rounds are counted only where it `is_whole`, with no record left unread."""

    def __init__(self, device: Device, has_streams: bool, flips: Array, is_whole: bool) -> None:
        self._has_streams, host_clock = has_streams, device.host.folder.host_clock
        self._clock = device.clock
        sent = on_device(flips, device.number)
        wraps = sent[sent["taskId"] >> 16 != DESTROYED]
        self._wrap_keys = key_of(wraps["streamId"], wraps["taskId"], has_streams)
        self._wrap_times = host_clock.time(wraps["timeStamp"])
        self._streams: list[int] = []  # those whose flips both sides have; others go by time alone
        self._on_host = self._on_device = Side(*[np.empty(0, np.int64)] * 3)
        if not is_whole or not has_streams:
            return
        logged = device.ts_track[FLIP].between()
        ids = sent["taskId"].astype(np.int64)
        self._on_host = host = Side(
            sent["streamId"],
            (ids & 0xFFFF) * (ids >> 16 != DESTROYED),
            host_clock.time(sent["timeStamp"]),
        )
        self._on_device = other = Side(
            logged["stream"],
            logged["task"] * (logged["number"] != DESTROYED),
            device.clock.time(logged["counter"]),
        )
        self._streams = [
            stream
            for stream in np.intersect1d(host.stream, other.stream).tolist()
            if _are_the_same_flips(
                host.time[host.stream == stream], other.time[other.stream == stream]
            )
        ]

    def keys(self, sent: Table) -> dict[str, Array]:
        """The columns by which the host's records are found."""
        keys = key_of(sent["stream"], sent["task"], self._has_streams)
        side = Side(keys >> 16, keys & 0xFFFF, sent["time"])
        return {"key": keys, "round": _rounds(side, self._on_host, self._streams)}

    def match(self, sent: Table, tasks: Table) -> Array:
        """Each task's row in `sent`, or -1."""
        host_keys, starts = sent["key"], tasks["start_ns"]
        keys = key_of(tasks["stream"], tasks["task"], self._has_streams)
        if self._streams:
            ordered = np.sort(host_keys)
            repeating = distinct(ordered[1:][ordered[1:] == ordered[:-1]] >> 16)
            streams = np.intersect1d(self._streams, repeating).tolist()
            side = Side(tasks["stream"], tasks["task"], starts)
            keys = keys | _rounds(side, self._on_device, streams) << 32
            host_keys = host_keys | sent["round"] * np.isin(sent["stream"], streams) << 32
        return latest_sent(host_keys, sent["time"], keys, starts)

    def are_flips(self, tasks: Table, sent_ns: Array) -> Array:
        """A flip is itself a task, and has the id of a kernel in another round. `sent_ns` is the
        time of the record that each task has been matched with, or -1."""
        found = np.zeros(len(tasks), bool)
        if len(self._wrap_keys):
            keys = key_of(tasks["stream"], tasks["task"], self._has_streams)
            rows = np.flatnonzero(np.isin(keys, self._wrap_keys))
            starts, sent_ns = tasks["start_ns"][rows], sent_ns[rows]
            wraps = latest_sent(self._wrap_keys, self._wrap_times, keys[rows], starts)
            wrapped = self._wrap_times[wraps]
            is_its_own = (sent_ns >= wrapped) & (sent_ns <= starts + MAX_DRIFT_NS)
            # Where rounds are counted, a match stands unless the device logged a flip just then.
            flips, ends = np.sort(self._on_device.time), self._clock.time(tasks["end"][rows])
            has_flip = np.searchsorted(flips, starts) < np.searchsorted(flips, ends, "right")
            stands = np.isin(tasks["stream"][rows], self._streams) & (sent_ns >= 0) & ~has_flip
            found[rows] = (wrapped <= starts) & ~is_its_own & ~stands
        return found

    def still_wanted(self, sent: Table, from_ns: int) -> Array:
        """Which of these records a task that begins at `from_ns` or later may have."""
        keys, times = sent["key"], sent["time"]
        rows = np.arange(len(sent))[time_order(times)]
        rows = rows[stable_order(keys[rows])]
        earlier, later = rows[:-1], rows[1:]
        replaced = (keys[earlier] == keys[later]) & (times[later] < from_ns)
        for stream in self._streams:  # however far the device lags, its round's records stay
            reached = ((self._on_device.stream == stream) & (self._on_device.time < from_ns)).sum()
            replaced &= (sent["stream"][earlier] != stream) | (sent["round"][earlier] < reached)
        wanted = np.ones(len(sent), bool)
        wanted[earlier[replaced]] = False
        passing = np.flatnonzero(wanted & ~sent["in_load"])
        wanted[passing[:-MAX_REMEMBERED]] = False
        return wanted

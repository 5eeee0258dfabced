"""Which model a static task belongs to, where the span of its load does not say.

A model that was loaded without its graph has no such span in a later capture. And the static parts
of a dynamic model load under ids of their own, which the program never hears of.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ge_prof.analysis._columns.joins import Intervals, Timeline, take
from ge_prof.analysis._columns.table import Array, distinct, factorize
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._decode.families import log_of, starts_in
from ge_prof.analysis._decode.host import LOAD
from ge_prof.analysis._decode.launches import TRACK, Launches, on_device
from ge_prof.analysis._decode.model_runs import RUN, model_runs
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.folder import Folder
from ge_prof.analysis._store.records import join

FIRST_DYNAMIC_ID, FIRST_OWN_ID = 2**31, 0xF0000000  # the second is for ids that ge_prof makes up

Load = dict[str, Any]


def is_dynamic(model_id: int) -> bool:
    return FIRST_DYNAMIC_ID <= model_id < FIRST_OWN_ID


def part_of(load_ids: Array, streams: Array) -> Array:
    """Static tasks that have one owner: those of a load's id, or else those of a stream."""
    ids = load_ids.astype(np.int64)
    return np.where(ids == abi.MSPROF_NO_MODEL, -1 - streams.astype(np.int64), ids)


def _static_tracks(device: Device, launches: Launches) -> tuple[Array, Array]:
    """The host's records of static tasks, and the part of each."""
    folder, loads = device.host.folder, launches.around(LOAD, 0, LAST_TICK)
    began = folder.host_clock.ticks(folder.start_ns)
    reaches = zip(np.maximum(loads.begins, np.uint64(began)).tolist(), loads.ends.tolist())
    found = [launches.tracks.between(*reach) for reach in {(0, began), *reaches}]
    tracks = on_device(join(found, TRACK.dtype), device.number)
    ids = take(loads.items.astype(np.uint32), loads.of(tracks), abi.MSPROF_NO_MODEL)
    is_static = (ids != abi.MSPROF_NO_MODEL) | device.host.is_repeated(tracks["timeStamp"])
    return tracks[is_static], part_of(ids, tracks["streamId"])[is_static]


def _votes(
    device: Device, tracks: Array, parts: Array, runs: Array, models: Iterable[int]
) -> dict[int, Counter[int]]:
    """For each part, how many of its tasks began during a run of each model."""
    log = log_of(device)
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    sent = device.host.folder.host_clock.time(tracks["timeStamp"])
    ids = tracks["streamId" if log.has_streams else "taskId"].astype(np.int64)
    known = Timeline(ids, sent)
    during = Intervals(runs["model"].copy(), runs["begin"].copy(), runs["end"].copy())
    for starts in filter(len, (starts_in(log, block.load()) for block in log.records.blocks)):
        keys = starts["stream" if log.has_streams else "task"]
        rows = known.latest(keys, device.anchored.time(starts["counter"]), or_first=True)
        counters, own = starts["counter"][rows >= 0], parts[rows[rows >= 0]]
        for model in models:
            is_inside = during.around(np.full(len(own), model, np.uint64), counters + 1) >= 0
            for part, count in zip(*np.unique(own[is_inside], return_counts=True)):
                votes[int(part)][model] += int(count)
    return votes


def by_runs(device: Device, launches: Launches) -> dict[int, int]:
    """The model of each part that has no runs of its own, if it clearly runs in one model's."""
    runs = join(list(model_runs(device)), RUN)
    if not len(runs):
        return {}
    tracks, parts = _static_tracks(device, launches)
    marked, loaded = (set(distinct(ids).tolist()) for ids in (runs["model"], parts))
    if not (models := marked - loaded) or not loaded - marked:
        return {}
    owners = {}
    for part, votes in _votes(device, tracks, parts, runs, models).items():
        (model, most), (_, second) = [*votes.most_common(2), (UNKNOWN, 0)][:2]
        if part not in marked and most > 2 * second and (part < 0 or is_dynamic(model)):
            owners[part] = model
    return owners


def by_journal(loads: list[Load], folder: Folder, times: Array, threads: Array) -> Array:
    """The id of the one load that was under way at each time, on that thread if it is known."""
    found, count = np.full(len(times), UNKNOWN), np.zeros(len(times), np.int64)
    low, high = int(times.min(initial=2**62)), int(times.max(initial=0))
    for load in (load for load in loads if load.get("duration_ns") and load.get("raw_ns")):
        end = folder.to_wall(load["raw_ns"])
        if (start := end - load["duration_ns"]) <= high and end >= low:
            is_inside = (times >= start) & (times <= end)
            is_inside &= (threads == load["thread"]) | (threads == 0) if "thread" in load else True
            found[is_inside] = load["model_id"]
            count += is_inside
    return np.where(count == 1, found, UNKNOWN)


def replaced(parts: Array, owners: dict[int, int]) -> Array:
    """The owner of each, or UNKNOWN."""
    known, codes = factorize(parts)
    found: Array = np.array([owners.get(part, UNKNOWN) for part in known.tolist()], np.int64)[codes]
    return found

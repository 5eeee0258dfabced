"""A model's runs on the device, from the keypoints at their starts and ends."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.joins import pair
from ge_prof.analysis._columns.table import Table, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.ts_track import KEYPOINT
from ge_prof.analysis._store.records import select

MODEL_START, MODEL_END = 0, 1


def iterations_table(capture: Capture, device: Device) -> Table:
    points = device.ts_track[KEYPOINT]
    points = select(points, points["tag"] <= MODEL_END)
    counter = points["counter"].copy()
    starts, ends = pair(
        [points["model"], points["iteration"]], counter, points["tag"] == MODEL_START
    )
    order = np.argsort(counter[starts], kind="stable")
    starts, ends = starts[order], ends[order]
    ids, start = points["model"][starts].astype(np.uint32), device.clock.time(counter[starts])
    return capture.table(
        {
            "device": repeat(device.number, len(ids)),
            "model": capture.model_names.at(ids, start),
            "model_id": ids,
            "iteration": points["iteration"][starts].astype(np.int64),
            "start_ns": start,
            "duration_ns": device.clock.between(counter[starts], counter[ends]),
        }
    )

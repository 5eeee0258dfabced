"""A model's runs on the device, from the keypoints at their starts and ends."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.table import Table, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.model_runs import model_runs
from ge_prof.analysis._tables.definition import Definition


def _batches(capture: Capture) -> Iterator[Table]:
    for device in capture.devices:
        for runs in model_runs(device):
            ids, start = runs["model"].astype(np.uint32), device.clock.time(runs["begin"])
            yield capture.table(
                {
                    "device": repeat(device.number, len(ids)),
                    "model": capture.model_names.at(ids, start),
                    "model_id": ids,
                    "iteration": runs["iteration"].astype(np.int64),
                    "start_ns": start,
                    "duration_ns": device.clock.between(runs["begin"], runs["end"]),
                }
            )


TABLE = Definition(
    _batches,
    "device model:str model_id:u4 iteration start_ns duration_ns",
    model="model",
    order=("device", "start_ns"),
)

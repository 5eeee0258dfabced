"""Pairs the keypoints at the start and the end of each run of a model on a device."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.joins import Pairing
from ge_prof.analysis._columns.table import Array, Table
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.ts_track import KEYPOINT, MODEL_START
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.index import cuts

RUN = np.dtype([(name, "<u8") for name in ("model", "iteration", "begin", "end")])
POINTS_PER_BATCH = 1 << 17


def model_runs(device: Device) -> Iterator[Array]:
    """Batches of RUN."""
    index, pairing = device.ts_track[KEYPOINT], Pairing(["model", "iteration"])
    bounds = [0, *cuts(index.samples(), POINTS_PER_BATCH), LAST_TICK] if index.blocks else []
    for low, high in zip(bounds, bounds[1:]):
        points = index.between(low, high)
        columns = {name: points[name].copy() for name in ("model", "iteration", "counter")}
        ended = pairing.take(Table(columns | {"is_start": points["tag"] == MODEL_START}))
        runs, order = np.empty(len(ended), RUN), np.argsort(ended["begin"], kind="stable")
        for name in ended.columns:
            runs[name] = ended[name][order]
        yield runs

"""Picks the decoder for a device's task records."""

from __future__ import annotations

from collections.abc import Callable

from ge_prof.analysis._columns.table import Array, Table
from ge_prof.analysis._decode.chips import hwts, nano, stars, timeline
from ge_prof.analysis._decode.device import UNKNOWN, Device, Log

# By the stream that each reads. They are chosen by that, so an unknown chip is read too.
LOGS: dict[str, Callable[[Device], Log]] = {
    "stars_soc": stars.log,
    "hwts": hwts.log,
    "nano_stars_profile": nano.log,
}


def log_of(device: Device) -> Log:
    """It is kept until the device rests."""
    present = (log for name, log in LOGS.items() if device.streams.names(device.pattern(name)))
    device.log = device.log or next(present, timeline.log)(device)
    return device.log


def starts_in(log: Log, records: Array) -> Table:
    """The starts of whole tasks among these records; none where the host does not send tasks."""
    logs = log.decode(records)
    if "is_start" not in logs.columns:
        return Table({})
    starts: Table = logs[logs["is_start"] & (logs["context"] == UNKNOWN)]
    return starts

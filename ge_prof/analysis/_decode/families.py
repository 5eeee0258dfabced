"""Picks the decoder for a device's task records."""

from __future__ import annotations

from collections.abc import Callable

from ge_prof.analysis._decode.chips import hwts, nano, stars, timeline
from ge_prof.analysis._decode.device import Device, Log

# By the stream that each reads. They are chosen by that, so an unknown chip is read too.
LOGS: dict[str, Callable[[Device], Log]] = {
    "stars_soc": stars.log,
    "hwts": hwts.log,
    "nano_stars_profile": nano.log,
}


def log_of(device: Device) -> Log:
    present = (log for name, log in LOGS.items() if device.streams.names(device.pattern(name)))
    return next(present, timeline.log)(device)

"""Picks the decoder for a device's task records."""

from __future__ import annotations

from collections.abc import Callable

from ge_prof.analysis._decode.chips import hwts, nano, stars, timeline
from ge_prof.analysis._decode.device import Device, Tasks

# By the stream that each reads. They are chosen by that, so an unknown chip is read too.
DECODERS: dict[str, Callable[[Device], Tasks]] = {
    "stars_soc": stars.decode,
    "hwts": hwts.decode,
    "nano_stars_profile": nano.decode,
}


def decode_tasks(device: Device) -> Tasks:
    present = (
        decode for name, decode in DECODERS.items() if device.folder.streams(device.pattern(name))
    )
    return next(present, timeline.decode)(device)

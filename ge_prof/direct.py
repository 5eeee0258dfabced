"""Finer control of the direct collector than the config gives: by device and by kind.

Devices go by the driver's ids. A kind is "kernel", "api", "runtime_api", "communication" or
"marker". Each call raises CollectorError, with its cause, if it fails or no direct capture is open.

Each device gets the config's kinds when it opens:
- kernel, by "task_time": tasks; with l1, operator types and tensors. It reads channels 50 and
  44.
- api, by "ascendcl": ACL, model and node spans.
- runtime_api, by "runtime_api": the runtime's spans.
- communication, by "hccl": communication spans and collectives. It reads channels 50 and 44.
- marker, by "msproftx": device time for markers on a stream. It reads channel 44.
"""

from __future__ import annotations

from ge_prof._in_process.native import check, lib

__all__ = ["flush", "start", "stop"]

_KINDS = ("kernel", "api", "runtime_api", "communication", "marker")  # c_src/direct/devices.h
_START, _FLUSH, _STOP = range(3)


def _call(action: int, device: int, kinds: tuple[str, ...]) -> None:
    if unknown := [kind for kind in kinds if kind not in _KINDS]:
        raise ValueError(f"{unknown[0]!r} is not a kind; use any of {', '.join(_KINDS)}")
    if not 0 <= device < 2**31:
        raise ValueError(f"{device} is not a device id")
    bits = sum(1 << place for place, kind in enumerate(_KINDS) if kind in kinds or not kinds)
    check(lib.ge_prof_private_direct(action, device, bits))


def start(device: int, kind: str, *more_kinds: str) -> None:
    """Adds kinds to what is collected on a device. A failure leaves it as it was."""
    _call(_START, device, (kind, *more_kinds))


def flush(device: int, *kinds: str) -> None:
    """Takes in all that the device holds for these kinds; by default, for all."""
    _call(_FLUSH, device, kinds)


def stop(device: int, *kinds: str) -> None:
    """Stops these kinds on a device; by default, all. It tries everything before it raises."""
    _call(_STOP, device, kinds)

"""The life cycle: init and deinit, captures, devices and the status."""

from __future__ import annotations

import os

from ge_prof._in_process import process
from ge_prof._in_process.errors import ConfigError
from ge_prof._in_process.late_imports import importing
from ge_prof._in_process.native import check, ffi, flush_log, lib, path_to_c, to_c
from ge_prof._in_process.snapshots import Status
from ge_prof._in_process.status import status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, TypeAlias

    Path: TypeAlias = str | os.PathLike[str]
    Config: TypeAlias = Path | bytes | Mapping[str, Any] | None

MAX_DEVICE_ID = 2**31 - 1


def _plain(value: Any) -> object:
    """What `json` cannot write by itself: paths, other mappings, sets and numpy's integers."""
    if isinstance(value, (os.PathLike, bytes)):
        return os.fsdecode(value)
    if hasattr(value, "keys"):
        return dict(value)
    return int(value) if hasattr(value, "__index__") else list(value)


def _to_json(value: object, what: str) -> Any:
    with importing:
        import json

    try:
        return to_c(json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"{what} cannot be written as JSON: {error}") from None


def init(
    config: Config = None,
    *,
    collector: Path | None = None,
    journal: Path | None = None,
    attach: bool | None = None,
    watch: bool | None = None,
    domains: Iterable[str] | None = None,
    folder_limit: str | None = None,
    monitor: bool | None = None,
    monitor_limit: str | None = None,
    stacks: bool | None = None,
    capture_when_slow: bool | None = None,
    device_history: bool | None = None,
) -> Status:
    """Reads the config, and opens a capture if its switch is on.

    `config` is the path of acl.json, or a mapping that stands for the whole document. None stands
    for $GE_PROF_CONFIG, or for no config where that is unset. The keyword arguments override the
    config's "ge_prof" object. A second call warns and changes nothing.

    Raises ConfigError or CollectorError, after which it may be called again.
    """
    path = text = ffi.NULL
    if isinstance(config, (str, bytes, os.PathLike)):
        path = path_to_c(config)
    elif hasattr(config, "keys"):
        text = _to_json(config, "the config")
    elif config is not None:
        raise TypeError(f"config must be a path or a mapping, not {type(config).__name__}")
    given = {
        "collector": collector,
        "journal": journal,
        "attach": attach,
        "watch": watch,
        "domains": domains,
        "folder_limit": folder_limit,
        "monitor": monitor,
        "monitor_limit": monitor_limit,
        "stacks": stacks,
        "capture_when_slow": capture_when_slow,
        "device_history": device_history,
    }
    options = {name: value for name, value in given.items() if value is not None}
    check(lib.ge_prof_init_with(path, text, _to_json(options, "options") if options else ffi.NULL))
    process.begin()
    return status()


def deinit() -> None:
    """Ends our capture, closes the journal and forgets the config. Also runs at exit."""
    process.end()


class profiling:
    """`with profiling(config, **options) as status:` is `init`, and `deinit` at the end.

    Inside an earlier `init` it changes nothing, and leaves that one in force.
    """

    _end = staticmethod(deinit)

    def __init__(self, config: Config = None, **options: Any) -> None:
        self._config = config
        self._options = options
        self._entries: list[tuple[bool, str | None]] = []

    def __enter__(self) -> Status:
        entry = not lib.ge_prof_private_is_initialised(), process.armed_config()
        result = init(self._config, **self._options)
        self._entries.append(entry)
        return result

    def __exit__(self, *exception: object) -> None:
        outermost, deferred = self._entries.pop()
        if outermost:
            self._end()
            process.arm(deferred)  # `ge-prof run` goes on after the program's own block


def start() -> Status:
    """Opens a capture, whatever the config's switch says; without `init`, with the defaults.

    Raises ConfigError or CollectorError.
    """
    process.start_if_armed()
    check(lib.ge_prof_start())
    process.begin()
    return status()


def stop() -> Status:
    """Ends a capture that ge_prof opened. Another party's is left running."""
    lib.ge_prof_stop()
    return status()


def set_device(device: int) -> None:
    """Says that the program has opened `device`, by the id that it gave `acl.rt.set_device`.

    CANN's collectors record only once a device is announced.
    """
    if not 0 <= device <= MAX_DEVICE_ID:
        raise ValueError(f"{device} is not a device id")
    process.start_if_armed()
    lib.ge_prof_device_open(device)
    flush_log()


def enabled() -> bool:
    """Whether L0 task time is being recorded."""
    result: bool = lib.ge_prof_enabled()
    flush_log()
    return result

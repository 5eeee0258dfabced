"""What ties ge_prof to its process: a deferred start, forks, a change of user, and the exit.

Nothing here takes a lock: the library's calls may race, and a fork may come at any moment.
"""

from __future__ import annotations

import atexit
import gc
import os
import sys

from ge_prof._in_process._fast import is_monitoring, on_collection
from ge_prof._in_process.native import flush_log, lib, path_to_c, warn_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class _State:
    def __init__(self) -> None:
        self.armed_config: str | None = None  # until Python has seen the start
        self.judged_config: str | None = None
        self.closes_with_worker = self.follows_user = False


_state = _State()


def arm(config: str | None) -> None:
    """Has `init` run at the process's first use of a model or a device."""
    _state.armed_config, _state.judged_config = config, None
    lib.ge_prof_private_arm(path_to_c(config))
    _follow_user()


def armed_config() -> str | None:
    return _state.armed_config if lib.ge_prof_private_is_armed() else None


def start_if_armed(on_device: bool = True) -> None:
    if _state.armed_config is None:
        return
    lib.ge_prof_private_start_if_armed(on_device)
    flush_log()
    if not lib.ge_prof_private_is_armed():
        begin()


def start_if_monitored() -> bool:
    """For a server, which needs no model to have requests. Returns whether the monitor is on."""
    if (config := _state.armed_config) and (config != _state.judged_config or is_monitoring()):
        from ge_prof._in_process.describe import describe_config

        if is_monitoring() or describe_config(config)["monitor"]:
            start_if_armed(on_device=False)
        _state.judged_config = config
    return is_monitoring()


class start_afterwards:
    """Holds the deferred start back until the end of a block."""

    def __enter__(self) -> None:
        lib.ge_prof_private_hold_start(1)

    def __exit__(self, *exception: object) -> None:
        lib.ge_prof_private_hold_start(-1)
        start_if_armed()


def begin() -> None:
    """After `init` or `start`."""
    _state.armed_config = None
    _close_when_a_worker_ends()
    _follow_user()
    if is_monitoring() and on_collection not in gc.callbacks:
        from ge_prof._in_process import import_hooks

        gc.callbacks.append(on_collection)
        import_hooks.install(import_hooks.POOLS)  # so that a pool's work belongs to its request


def end() -> None:
    _state.armed_config = None
    gc.callbacks[:] = [callback for callback in gc.callbacks if callback is not on_collection]
    lib.ge_prof_deinit()
    flush_log()


def _follow_user() -> None:
    """A server that gives up root could no longer write in the folders that we made as root."""
    if os.geteuid() or _state.follows_user:
        return
    _state.follows_user = True

    def handing_over(name: str, place: int) -> Callable[..., None]:
        original = getattr(os, name)

        def wrapper(*ids: int) -> None:
            if not os.geteuid() and len(ids) > place and isinstance(ids[place], int):
                _hand_over(ids[place])
            original(*ids)

        wrapper.__module__, wrapper.__name__, wrapper.__qualname__ = "os", name, name  # for pickle
        return wrapper

    for name, place in {"setuid": 0, "seteuid": 0, "setreuid": 1, "setresuid": 1}.items():
        setattr(os, name, handing_over(name, place))


def _hand_over(user: int) -> None:
    try:
        from ge_prof._in_process import ownership

        if user > 0 and not ownership.is_about_to_exec():
            ownership.hand_over(user, armed_config())
    except Exception as error:
        warn_once(f"cannot give its files to user {user}, who may be unable to record: {error}")


def _close_when_a_worker_ends() -> None:
    """multiprocessing ends a forked worker with os._exit, which skips atexit."""
    util = sys.modules.get("multiprocessing.util")
    # Another thread may be halfway through importing it.
    if _state.closes_with_worker or not hasattr(util, "Finalize") or util is None:
        return
    _state.closes_with_worker = True

    def finalize() -> None:
        util.Finalize(None, _end_in_worker, exitpriority=-1000)

    def in_worker(_: object) -> None:
        finalize()  # each worker starts by clearing the finalizers
        lib.ge_prof_private_note_helper()

    finalize()
    util.register_after_fork(_state, in_worker)


def _end_in_worker() -> None:
    if sys.modules["multiprocessing"].parent_process() is not None:
        end()


os.register_at_fork(after_in_child=_close_when_a_worker_ends)
# Registered at import, so that it runs after the program's own handlers, which may unload models.
atexit.register(end)

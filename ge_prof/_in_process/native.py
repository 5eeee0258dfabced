"""libge_prof.so as Python sees it: its functions, its strings, its errors and its messages."""

from __future__ import annotations

import _thread
import os
import sys

from ge_prof._in_process._ffi import ffi as ffi
from ge_prof._in_process._ffi import lib as lib
from ge_prof._in_process.errors import CollectorError, ConfigError

# Importing typing would double the time that importing ge_prof takes.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_MODEL_ID = 0xFFFFFFFF
NO_DEVICE = -1
MAX_CAUSES = 32
VERSION: str = ffi.string(lib.ge_prof_version()).decode()


def to_c(text: str | None) -> Any:
    """Text as a C string. What UTF-8 cannot hold, and NUL, become replacement characters."""
    if text is None:
        return ffi.NULL
    return text.replace("\0", "\ufffd").encode("utf-8", "surrogatepass")


def path_to_c(path: str | bytes | os.PathLike[Any] | None) -> Any:
    if path is None:
        return ffi.NULL
    try:
        return os.fsencode(path).replace(b"\0", "\ufffd".encode())
    except UnicodeEncodeError:
        return to_c(os.fsdecode(path))


def from_c(pointer: Any) -> str | None:
    return ffi.string(pointer).decode("utf-8", "replace") if pointer else None


def path_from_c(pointer: Any) -> str | None:
    return os.fsdecode(ffi.string(pointer)) if pointer else None


def take(pointer: Any) -> str | None:
    """Reads and frees a string that the library has handed over."""
    try:
        return from_c(pointer)
    finally:
        lib.free(pointer)


_flushing = _thread._local()  # a handler that calls us must not be entered again


def flush_log() -> None:
    """Passes the library's queued messages to the `ge_prof` logger."""
    if not lib.ge_prof_private_log_waiting or getattr(_flushing, "now", False):
        return
    _flushing.now = True
    try:
        while lib.ge_prof_private_log_waiting:
            level = ffi.new("int *")
            if (message := take(lib.ge_prof_private_log_take(level))) is not None:
                log(level[0], message)
    finally:
        _flushing.now = False


def flush_log_aside() -> None:
    """The same, on a thread of its own; under gevent, in a greenlet."""
    try:  # noqa: SIM105 (contextlib is slow to import)
        _thread.start_new_thread(flush_log, ())
    except RuntimeError:  # there are no threads to be had, so the program's next call does it
        pass


def log(level: int, message: str) -> None:
    """A handler that raises is the host's fault, and no reason to fail one of its requests.

    It imports nothing: a child that is forked during another thread's import can hang in its own.
    """
    try:
        if get_logger := getattr(sys.modules.get("logging"), "getLogger", None):
            get_logger("ge_prof").log(level, "%s", message)
        elif level >= lib.GE_PROF_LOG_WARNING:  # as logging does when it is not set up
            sys.stderr.write(f"{message}\n")
    except Exception:
        pass


def warn(message: str) -> None:
    log(lib.GE_PROF_LOG_WARNING, message)


_warned: set[str] = set()


def warn_once(message: str) -> None:
    if message not in _warned and len(_warned) < MAX_CAUSES:
        _warned.add(message)
        warn(message)


def check(result: int) -> None:
    """Delivers messages, then raises if `result` is a failure."""
    message = from_c(lib.ge_prof_error_message())
    flush_log()
    if result != lib.GE_PROF_OK:
        raise (ConfigError if result == lib.GE_PROF_ERROR_CONFIG else CollectorError)(message)

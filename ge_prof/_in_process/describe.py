"""What the C module makes of a config, a model or this machine. Nothing is started or created."""

from __future__ import annotations

import json
from typing import Any

from ge_prof._in_process.native import ffi, lib, path_to_c

Description = dict[str, Any]
MAX_DIGITS = 100  # Python refuses to convert very long integers


def _whole(digits: str) -> int | float:
    return int(digits) if len(digits) <= MAX_DIGITS else float(digits)


def _take(pointer: Any) -> Description:
    if not pointer:
        raise MemoryError
    try:
        text = ffi.string(pointer).decode("utf-8", "surrogateescape")
    finally:
        lib.free(pointer)
    description: Description = json.loads(text, parse_int=_whole)
    return description


def describe_config(path: str) -> Description:
    return _take(lib.ge_prof_private_describe_config(path_to_c(path), ffi.NULL, 0))


def describe_config_bytes(content: bytes) -> Description:
    return _take(lib.ge_prof_private_describe_config(ffi.NULL, content, len(content)))


def describe_collector(collector: str | None) -> Description:
    """Loads the library, and the one behind it, but calls neither."""
    return _take(lib.ge_prof_private_describe_collector(path_to_c(collector)))


def describe_model(path: str) -> Description:
    return _take(lib.ge_prof_private_describe_model(path_to_c(path)))


def describe_keys() -> Description:
    return _take(lib.ge_prof_private_describe_keys())


def format_finding(path: str, finding: Description) -> str:
    place = f":{finding['line']}:{finding['column']}" if finding["line"] else ""
    return f"{path}{place}: {finding['message']}"


def first_error(path: str, config: Description) -> str | None:
    """The message with which init would refuse the config."""
    errors = (finding for finding in config["findings"] if finding["kind"] == "error")
    return next((format_finding(path, finding) for finding in errors), None)

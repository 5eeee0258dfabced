"""What the C module makes of a config, a model or this machine. Nothing is started or created."""

from __future__ import annotations

import json
from typing import Any

from ge_prof._in_process.native import ffi, from_c, lib, path_from_c, path_to_c, take

Description = dict[str, Any]
MAX_DIGITS = 100  # Python refuses to convert very long integers
PLAIN = ("has_profiler", "on", "attach", "watch", "monitor", "folder_limit", "left_out")
PATHS = ("output", "journal", "collector")
# In the order of the C enums.
DIALECTS = ("full", "nano")
KINDS = ("error", "refused", "doubtful", "misleading")
STATES = ("whole", "cut_short", "lfs_pointer", "zip", "not_om", "not_om", "unreadable")


def _whole(digits: str) -> int | float:
    return int(digits) if len(digits) <= MAX_DIGITS else float(digits)


def _json(pointer: Any, form: str = "{}") -> Any:
    text = ffi.string(pointer).decode("utf-8", "surrogateescape")
    return json.loads(form.format(text), parse_int=_whole)


def _finding(raw: Any) -> Description:
    place = {"line": raw.line, "column": raw.column, "message": from_c(raw.message)}
    dialects = {name: bool(raw.dialects >> bit & 1) for bit, name in enumerate(DIALECTS)}
    return {"kind": KINDS[raw.kind]} | dialects | place


def _config(raw: Any) -> Description:
    if not raw:
        raise MemoryError
    try:
        config = {name: getattr(raw, name) for name in PLAIN}
        config |= {name: path_from_c(getattr(raw, name)) for name in PATHS}
        config["findings"] = [_finding(raw.findings[place]) for place in range(raw.count)]
        if all(finding["kind"] != "error" for finding in config["findings"]):
            config["given"] = {name: _json(getattr(raw, name)) for name in DIALECTS}
        if raw.document and raw.places:
            config |= {"document": _json(raw.document), "places": _json(raw.places, "[{}]")}
    finally:
        lib.ge_prof_private_config_free(raw)
    return config


def describe_config(path: str) -> Description:
    return _config(lib.ge_prof_private_config_read(path_to_c(path), ffi.NULL, 0))


def describe_config_bytes(content: bytes) -> Description:
    return _config(lib.ge_prof_private_config_read(ffi.NULL, content, len(content)))


def describe_collector(collector: str | None) -> Description:
    """Loads the library, and the one behind it, but calls neither."""
    raw = lib.ge_prof_private_collector_find(path_to_c(collector))
    found = {"library": path_from_c(raw.library)}
    lib.free(raw.library)
    return found | {x: take(getattr(raw, x)) for x in ("error", "name", "caveat", "back_error")}


def describe_model(path: str) -> Description:
    lib.ge_prof_private_om_read(path_to_c(path), raw := ffi.new("struct om_facts *"))
    texts = {name: from_c(getattr(raw, name)) or None for name in ("name", "soc", "note")}
    if raw.kind == lib.OM_ONNX:
        texts["note"] = "an ONNX model, not an OM file"
    return {"state": STATES[raw.kind], "size": None if raw.size < 0 else raw.size} | texts


def digest_of_model(path: str) -> int:
    """As a journal has it; or 0 if the file cannot be read."""
    lib.ge_prof_private_om_read(path_to_c(path), raw := ffi.new("struct om_facts *"))
    return int(raw.digest)


def describe_keys() -> Description:
    keys: Description = json.loads(take(lib.ge_prof_private_describe_keys()) or "")
    return keys


def format_finding(path: str, finding: Description) -> str:
    place = f":{finding['line']}:{finding['column']}" if finding["line"] else ""
    return f"{path}{place}: {finding['message']}"


def first_error(path: str, config: Description) -> str | None:
    """The message with which init would refuse the config."""
    errors = (finding for finding in config["findings"] if finding["kind"] == "error")
    return next((format_finding(path, finding) for finding in errors), None)

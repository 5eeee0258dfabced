"""`ge-prof check`.

Its JSON has `version`, `ok` and `files`, each with `path`, `type` and `ok`. A config adds
`machine`, and up to 100 `problems` with `line`, `column`, `kind` and `message`. A model adds
`state`, `name`, `size`, `soc` and `note`.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from ge_prof._in_process.describe import (
    Description,
    describe_config,
    describe_model,
    format_finding,
)
from ge_prof.cli._views.plain import printable, size

VERSION = 1
MODEL_SUFFIXES = (".om", ".om2", ".exeom", ".onnx")
VERDICTS = {
    "error": "ge_prof.init would refuse this file.",
    "doubtful": "acl.init would refuse this file. Under ge_prof, CANN's collector may do so too.",
    "refused": "acl.init would refuse this file. ge_prof would take it.",
    "misleading": "This file does not do what it seems to.",
}


def _check_config(path: str, dialect: str) -> Description:
    from ge_prof.cli._checks.config import problems
    from ge_prof.cli._checks.machine import forecast

    config = describe_config(path)
    found = problems(config, dialect)
    kinds = {problem["kind"] for problem in found}
    machine = None if "error" in kinds else forecast(config)
    ok = machine is not None and machine["works"] and kinds <= {"advice"}
    return {"type": "config", "ok": ok, "problems": found, "machine": machine}


def check(path: str, dialect: str) -> Description:
    model = describe_model(path)
    has_header = model["size"] and model["state"] in ("whole", "cut_short")
    if has_header or Path(path).suffix.lower() in MODEL_SUFFIXES:
        return {"path": path, "type": "model", "ok": model["state"] in ("whole", "zip")} | model
    return {"path": path} | _check_config(path, dialect)


def _model_lines(model: Description) -> Iterator[str]:
    yield f"{model['path']}: {model['note'] or 'a whole OM file'}"
    if model["size"] is not None:
        yield f"  Size:      {size(model['size'])} ({model['size']} bytes)"
    if model["state"] in ("whole", "cut_short"):
        yield f"  Name:      {model['name'] or 'none in its header'}"
        yield f"  SoC:       {model['soc'] or 'not stated'}"


def _folder_text(folder: Description) -> str:
    if not folder["writable"]:
        return f"{folder['path']} is not writable: {folder['trouble']}"
    state = "writable" if folder["exists"] else "will be made; writable"
    return f"{folder['path']} ({state}, {size(folder['free_bytes'])} free)"


def _machine_lines(machine: Description) -> Iterator[str]:
    collector = machine["collector"]
    yield f"  Profiling: {'on' if machine['on'] else 'off'}, as {machine['why']}"
    named = f"{collector['name']} ({collector['library']})" if collector["name"] else "none"
    yield f"  Collector: {named}"
    if collector["searched"]:
        yield f"             CANN's is looked for in {', '.join(collector['searched'])}"
    if collector["note"]:
        yield f"             {collector['note']}"
    if machine["level_note"]:
        yield f"  Level:     {machine['level_note']}"
    yield f"  Output:    {_folder_text(machine['output'])}"
    if machine["journal"]:
        yield f"  Journal:   {_folder_text(machine['journal'])}"
    if machine["monitor"]:
        yield "  Monitor:   on"
    if machine["folder_limit"] or machine["limit_note"]:
        yield f"  Limit:     {machine['limit_note'] or size(machine['folder_limit'])}"
    if not machine["works"]:
        yield "  On this machine, it would not work."


def _config_lines(config: Description) -> Iterator[str]:
    for problem in config["problems"]:
        yield format_finding(config["path"], problem)
    kinds = {problem["kind"] for problem in config["problems"]}
    verdict = next((text for kind, text in VERDICTS.items() if kind in kinds), "The file is valid.")
    yield f"{config['path']}: {verdict}"
    if config["machine"]:
        yield from _machine_lines(config["machine"])


def run(options: argparse.Namespace) -> int:
    results = [check(path, "nano" if options.nano else "full") for path in options.files]
    ok = all(result["ok"] for result in results)
    if options.json:
        print(json.dumps({"version": VERSION, "ok": ok, "files": results}))
    else:
        lines = {"model": _model_lines, "config": _config_lines}
        print("\n\n".join("\n".join(map(printable, lines[r["type"]](r))) for r in results))
    return 0 if ok else 1

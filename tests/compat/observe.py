"""Describes the ge_prof that is importable, through its public API and command line alone.

tools/freeze_release.py runs this on a release and keeps the answers. The tests run it on today's
code and compare. Run as a script, it calls one function and prints the result as JSON:

    python observe.py FUNCTION [PATH...]
"""

import contextlib
import importlib
import inspect
import io
import json
import os
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import ge_prof
import ge_prof.analysis
import ge_prof.cli

PROTOCOLS = ("__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__")
LITERALS = (type(None), bool, int, float, str, bytes)


def is_promised(name):
    return not name.startswith("_") and "private" not in name


def command(*arguments):
    """What `ge-prof` prints."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        ge_prof.cli.main(list(map(str, arguments)))
    return printed.getvalue()


def symbols():
    found = {}
    for library in sorted(Path(ge_prof.library_path()).parent.glob("*.so")):
        listing = subprocess.check_output(["nm", "-DP", "--defined-only", library], text=True)
        found[library.name] = sorted(filter(is_promised, re.findall(r"(?m)^\w+", listing)))
    return found


def flags():
    """Each command's options, and the values of those that offer a choice."""
    os.environ.update(COLUMNS="1000", NO_COLOR="1")
    found, overview = {}, command("--help")
    for name in ["", *re.findall(r"(?m)^    (\w[\w-]*)", overview)]:
        text = command(name, "--help") if name else overview
        options = " ".join(re.findall(r"(?m)^  (-.*?)(?:  |$)", text))
        words = re.findall(r"(?<!\S)-[\w-]+", options)
        for option, choices in re.findall(r"(-[\w-]+) \{(.*?)\}", options):
            words += [f"{option} {choice}" for choice in choices.split(",")]
        found[f"ge-prof {name}".strip()] = sorted(words)
    return found


def _modules(module):
    yield module
    for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if is_promised(inner.name):
            yield from _modules(importlib.import_module(f"{module.__name__}.{inner.name}"))


def _signature(value):
    """As a `def` would have it, without types. Some functions written in C do not say theirs."""
    if not callable(value):
        return "attribute"
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:
        return "callable"
    plain = []
    for p in parameters:
        default = p.default if p.default is p.empty or type(p.default) in LITERALS else ...
        plain.append(p.replace(annotation=p.empty, default=default))
    return str(inspect.Signature(plain))


def _members(cls):
    for owner in reversed(cls.__mro__):
        if owner.__module__.startswith("ge_prof"):
            for name in filter(is_promised, getattr(owner, "__annotations__", {})):
                yield name, "attribute"
            for name, member in vars(owner).items():
                if name in PROTOCOLS:
                    yield name, "callable"
                elif is_promised(name) or (name == "__init__" and inspect.isfunction(member)):
                    # Whether a method written in C says its signature depends on the Python.
                    is_bare = callable(member) and not inspect.isfunction(getattr(cls, name))
                    yield name, "callable" if is_bare else _signature(getattr(cls, name))


def python():
    """Everything in each module's `__all__`, with the members and the errors' bases."""
    found = {}
    for module in _modules(ge_prof):
        for name in filter(is_promised, getattr(module, "__all__", [])):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = "class" if inspect.isclass(value) else _signature(value)
            if inspect.isclass(value):
                found.update((f"{path}.{member}", text) for member, text in _members(value))
            if inspect.isclass(value) and issubclass(value, Exception):
                found.update((f"{path}({b.__name__})", "class") for b in value.__mro__[1:-2])
    return dict(sorted(found.items()))


def _keys(value, path=""):
    """The path to each value in a JSON document, alone and with its type unless it is null."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _keys(inner, f"{path}[]")
    elif value is not None:
        yield f"{path}: {type(value).__name__}"


def keys(program):
    """The keys of all the JSON that a set's program.py has ge_prof write, in this folder."""
    found = {}
    for kind, document in runpy.run_path(program)["work"]():
        found.setdefault(kind, set()).update(_keys(document))
    return {kind: sorted(paths) for kind, paths in sorted(found.items())}


def interface():
    return {"symbols": symbols(), "flags": flags(), "python": python()}


def contents(folder):
    """The report of a folder, and the columns and rows of each table."""
    profile = ge_prof.analysis.read(folder)
    members = {name: getattr(profile, name) for name in filter(is_promised, dir(profile))}
    tables = {n: t for n, t in members.items() if isinstance(t, ge_prof.analysis.Table)}
    report = json.loads(command("report", folder, "--json"))
    report["warnings"] = []  # their wording is not promised
    return {
        "report": report,
        "columns": {name: table.columns for name, table in tables.items()},
        "rows": {name: list(table) for name, table in tables.items()},
    }


def monitored(folder):
    """What the monitor's commands make of workers that have gone, but for what depends on today."""
    slow, top = (json.loads(command(name, folder, "--json")) for name in ("slow", "top"))
    for entry in top["served"]:
        for key in [key for key in entry if key == "rate" or key.startswith("recent_")]:
            del entry[key]
    text = subprocess.check_output([sys.executable, "-m", "ge_prof", "metrics", folder], text=True)
    return {
        "slow": slow["requests"],
        "top": top | {"warnings": []},
        "metrics": dict(re.findall(r"(?m)^(\w.*) (\S+)$", text)),
    } | contents(folder)


def stored(root):
    """What the captures of an unpacked archive hold. The killed worker's is for `ring`."""
    folders = [Path(root, name) for name in ("closed", "direct")]
    found = {folder.name: contents(folder) for folder in folders}
    if Path(root, "served").exists():
        found["served"] = monitored(Path(root, "served"))
    return found | {"diff": json.loads(command("diff", *folders, "--json")) | {"warnings": []}}


def ring(folder):
    """What a killed worker left, before and after the next capture has rescued its ring."""
    before = contents(folder)
    with ge_prof.profiling({"profiler": {"switch": "on", "output": "next"}}, collector="embedded"):
        pass
    (ledger,) = Path(folder).glob("PROF_*/host/ge_prof.json")
    counts = json.loads(ledger.read_text())
    del counts["format"]  # the rescuer writes its own
    return {
        "in place": before,
        "rescued": contents(folder),
        "ledger": counts,
        "rings left": len(list(Path("/dev/shm").glob("ge_prof_ring_*"))),
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

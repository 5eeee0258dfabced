"""What the preloaded library adds to a C program's calls."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.commands import ge_prof, json_of
from benchmarks.markers import statement
from benchmarks.measure import Result, interleave
from ge_prof import get_include, instrument, library_path, profiling, request, uninstrument

ROUNDS, BURST = 101, 10_000
CALLS = ["`aclmdlExecute`", "a wait", "a copy", "an allocation or a free"]


def _in_python(folder: Path) -> Iterator[Result]:
    """pyACL's functions are in C, and give 0, as `min` does here."""
    acl: Any = types.ModuleType("acl")
    acl.mdl = types.SimpleNamespace(execute=min)
    acl.rt = types.SimpleNamespace(synchronize_stream=min, memcpy=min, malloc=divmod)
    sys.modules["acl"] = acl
    instrument()
    calls = {
        "an execution": ("call(1, 2, 0)", min, acl.mdl.execute),
        "a wait": ("call(1, 0)", min, acl.rt.synchronize_stream),
        "a copy": ("call(1, 64, 0, 64, 1)", min, acl.rt.memcpy),
        "an allocation": ("call(512, 1)", divmod, acl.rt.malloc),
    }
    trials = {
        f"{name}{side}": statement(text, call=call)
        for name, (text, *functions) in calls.items()
        for side, call in enumerate(functions)
    }
    config = {"profiler": {"switch": "off", "output": str(folder / "python")}}
    with profiling(config, monitor=True, stacks=False), request("/"):
        times = interleave(trials, 41)
    uninstrument()
    del sys.modules["acl"]
    added = {name: times[f"{name}1"] - times[f"{name}0"] for name in calls}
    peer = added.pop("an execution")
    for name, ns in added.items():
        yield Result(f"What pyACL's hook adds to {name}", ns, "ns", 1, "to an execution", peer)


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    compiler = [
        os.environ.get("CC", "cc"),
        "-O2",
        "-D_GNU_SOURCE",
        f"-I{get_include()}",
        str(Path(__file__).with_name("native_calls.c")),
    ]
    ours = [library_path(), f"-Wl,-rpath,$ORIGIN:{Path(library_path()).parent}"]
    for flags in ("-DACL -shared -fPIC -o libacl_mdl.so", "-L. -lacl_mdl -ldl"):
        subprocess.run(
            [*compiler, *flags.split(), *ours * ("-ldl" in flags)], cwd=folder, check=True
        )
    config = {"profiler": {"switch": "off", "output": "prof"}, "ge_prof": {"monitor": True}}
    (folder / "acl.json").write_text(json.dumps(config))
    command = ge_prof("run", "--config", "acl.json", "--", "./a.out").words
    times = list(map(float, subprocess.check_output(command, cwd=folder).split()))
    if [served["count"] for served in json_of("report", folder)["served"]] != [
        ROUNDS,
        ROUNDS * BURST,
    ]:
        raise RuntimeError("the hook did not count every call")
    *added, clock = (statistics.median(times[n :: len(CALLS) + 1]) for n in range(len(CALLS) + 1))
    for call, ns in zip(CALLS, added):
        yield Result(f"What the native hook adds to {call}", ns, "ns", 5, "clock_gettime", clock)
    yield from _in_python(folder)

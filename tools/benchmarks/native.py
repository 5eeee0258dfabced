"""What the preloaded library adds to a C program's execution."""

import argparse
import json
import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import ge_prof, json_of
from benchmarks.measure import Result

CALLS = 101 * 10_000


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    compiler = [
        os.environ.get("CC", "cc"),
        "-O2",
        str(Path(__file__).with_name("native_execute.c")),
    ]
    for flags in ("-DACL -shared -fPIC -o libacl_mdl.so", "-L. -lacl_mdl -ldl -Wl,-rpath,$ORIGIN"):
        subprocess.run([*compiler, *flags.split()], cwd=folder, check=True)
    config = {"profiler": {"switch": "off", "output": "prof"}, "ge_prof": {"monitor": True}}
    (folder / "acl.json").write_text(json.dumps(config))
    command = ge_prof("run", "--config", "acl.json", "--", "./a.out").words
    times = list(map(float, subprocess.check_output(command, cwd=folder).split()))
    if [served["count"] for served in json_of("report", folder)["served"]] != [CALLS]:
        raise RuntimeError("the hook did not count every call")
    added, clock = statistics.median(times[::2]), statistics.median(times[1::2])
    yield Result("What the hook adds to `aclmdlExecute`", added, "ns", 5, "clock_gettime", clock)

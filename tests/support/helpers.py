"""What many tests need: a config that records, the report as data, and waiting without sleeping."""

import json
import logging
import os
import time
from pathlib import Path

from ge_prof.analysis import read
from ge_prof.analysis._output.summary import summarise

ROOT = Path(__file__).resolve().parents[2]
LOADERS = ROOT / "tests/standins/loaders"  # on PYTHONPATH, it gives acl and ais_bench
EXAMPLES = ROOT / "examples"
ON = {"profiler": {"switch": "on", "output": "prof"}}
OFF = {"profiler": {"switch": "off", "output": "prof"}}


def report(*folders):
    return summarise(read(*(folders or ["prof"])))


def loads(*fields, folder="prof"):
    return [tuple(load[field] for field in fields) for load in report(folder)["loads"]]


def captures(folder="prof"):
    return sorted(Path(folder).glob("PROF_*"))


def stream(capture, name):
    """A stream's bytes, straight from its slices."""
    slices = [p for p in Path(capture, "host/data").glob(f"{name}.slice_*") if p.suffix != ".done"]
    return b"".join(p.read_bytes() for p in sorted(slices, key=lambda p: int(p.suffix[7:])))


def journal_events(folder="prof"):
    paths = sorted(Path(folder).glob("*.jsonl"))
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]


def wait_until(condition, seconds=30):
    """Returns the condition's first true value. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def threads():
    return len(os.listdir("/proc/self/task"))


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def logged(level=logging.WARNING):
    """A list that receives the `ge_prof` logger's messages from now on."""
    messages = []
    handler = logging.Handler(level)
    handler.emit = lambda record: messages.append(record.getMessage())
    logger = logging.getLogger("ge_prof")
    logger.setLevel(level)
    logger.addHandler(handler)
    return messages


def counts(folder="prof"):
    """How many markers the report has of each text."""
    return {marker["name"]: marker["count"] for marker in report(folder)["markers"]}


def executions(folder="prof"):
    """How many executions the report has of each model."""
    return {entry["model"]: entry["count"] for entry in report(folder)["executions"]}

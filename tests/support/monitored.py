"""Work for the monitor, and its files as data."""

import json
import os
import resource
import time
from pathlib import Path

from jsonschema import Draft202012Validator
from prometheus_client.parser import text_string_to_metric_families

import ge_prof
from ge_prof._in_process._fast import request_begin, request_end
from ge_prof.analysis import read
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output import metrics as output
from ge_prof.analysis._output.requests.slow import slow_requests
from ge_prof.analysis._output.tallies import Tallies
from ge_prof.analysis._profile import reader_of
from ge_prof.analysis._store.monitor import records, samples
from helpers import ROOT, report, wait_until
from isolation import IS_ALONE

SLOW = Draft202012Validator(json.loads((ROOT / "ge_prof/schemas/slow.json").read_text()))


def _as_if_alone(data, sample=samples.sample):
    """Other tests take the cores, which would rightly be blamed. So that wait counts as running."""
    found = sample(data)
    times = found["times"]
    if IS_ALONE not in os.environ and times["no_core"]:
        slower = 1 + times["no_core"] / max(times["ran"], 10**6)
        found |= {name: int(found[name] * slower) for name in ("system_ns", "faults")}
        times |= {"ran": times["ran"] + times["no_core"], "no_core": 0}
    return found


samples.sample = _as_if_alone


def pretend(route, seconds, failure=None, name=None):
    """A request that began that long ago."""
    request_end(request_begin(route, name, seconds), failure)


def totals():
    """What the totals in the folder say of their processes, whatever is in /dev/shm."""
    return [records.totals(path.read_bytes()).facts for path in Path("prof").glob("*.[0-9].totals")]


def stay_in_one_minute(seconds):
    """Waits out the present minute if it has less than that left."""
    wait_until(lambda: time.time() % 60 < 60 - seconds)


def step_to_minute(later=1):
    """With "stepped_clock": to a minute's start, so that it does not end by itself meanwhile."""
    step = 60 * later - int(time.time()) % 60
    os.environ["CLOCK_STEP"] = str(int(os.environ.get("CLOCK_STEP", 0)) + step)


def end_minute(later=1):
    step_to_minute(later)
    stepped_ns = time.time_ns()
    wait_until(lambda: totals()[0]["time_ns"] > stepped_ns)


def work(count):
    ge_prof.report_model_load(1, "det")
    for number in range(count):
        try:
            with ge_prof.request("/infer"):
                with ge_prof.execute(1) as run:
                    run.code = int(number % 10 == 0)
                assert number % 5
        except AssertionError:
            pass


def do_without_shm(room=300_000):
    """The live state needs a larger file than that, and the folder's files do not."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))


def served(folder="prof"):
    return {entry["name"]: (entry["count"], entry["failed"]) for entry in report(folder)["served"]}


def slow(folder="prof", most=1000, **filters):
    return slow_requests(reader_of(read(folder, **filters)).sources, most, with_failures=True)


def _values(families):
    samples = (sample for family in families for sample in family.samples)
    return {(s.name, *(s.labels[key] for key in sorted(s.labels))): s.value for s in samples}


def metrics(folder="prof", tallies=None):
    """By each sample's name and its labels' values, in the order of their names."""
    return _values(output.metrics(Sources.of_monitors([folder]), tallies or Tallies()))


def parse_metrics(text):
    return _values(text_string_to_metric_families(text))


def kept(name, folder="prof", result=None):
    """That request once it has ended, or with "unfinished", while it has not."""

    def find():
        found = (x for x in slow(folder) if x["id"] == name)
        return [x for x in found if (x["result"] == "unfinished") == (result == "unfinished")]

    (request,) = wait_until(find)
    assert sum(part["duration_ns"] for part in request["parts"]) == request["duration_ns"]
    SLOW.validate({"version": 1, "warnings": [], "requests": [json.loads(json.dumps(request))]})
    return request

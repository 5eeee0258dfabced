"""A device's busy and free time, and its communication."""

import itertools
import json
import random

import jsonschema
import pytest

from device_work import COPY, HCCS, MODEL_EXECUTE, ROCE, Folder, Step, talking
from ge_prof.analysis import read
from ge_prof.analysis._decode import collectives, device_tasks
from ge_prof.analysis._store import index
from helpers import ROOT, report
from prof_folders import ACL, LOAD, MODEL, RUNTIME

TIMES = ("computing_ns", "communication_ns", "overlapped_ns", "free_ns")
CAUSES = ("free_launch_ns", "free_copy_or_event_ns", "free_other_ns")


def microseconds(entry, keys):
    return [entry[key] / 1000 for key in keys]


@pytest.fixture(params=["whole", "in small stretches"])
def stretches(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(index, "SAMPLE_EVERY", 1)
        monkeypatch.setattr(device_tasks, "STRETCH", 7)
        monkeypatch.setattr(collectives, "STEPS_AT_ONCE", 2)


def test_free_time_by_cause_and_the_calls_that_fill_the_longest_gap(tmp_path, cli):
    folder = Folder()
    folder.types |= {(ACL, 0x30001): "aclrtMemcpy", (RUNTIME, 1001): "MemCopySync"}
    folder.operator("a", 1, 10, 100)
    folder.operator("beside a", 2, 20, 50, stream=3)
    folder.span(ACL, 0x30001, 90_000, 150_000), folder.span(RUNTIME, 1001, 91_000, 149_000)
    folder.other(COPY, 155, 158, 170)
    folder.operator("b", 160, 175, 200)
    folder.write(tmp_path)
    (device,) = report(tmp_path)["devices"]
    assert microseconds(device, TIMES + CAUSES) == [115, 0, 0, 75, 60, 10, 5]
    assert device["gaps"][0]["calls"][0] == {
        "name": "aclrtMemcpy",
        "duration_ns": 50_000,
        "thread": 1,
    }
    words = "13% of the 190 µs from its first operator to its last, partly waiting for launches"
    assert words in " ".join(cli("report", ".").stdout.split())


@pytest.mark.parametrize("is_load_captured", [True, False])
def test_a_static_model_waits_for_the_task_that_runs_it(tmp_path, is_load_captured):
    folder = Folder()
    if is_load_captured:
        folder.span(MODEL, LOAD, 1, 5000, 1)
        folder.launch(1000, 1, 99, "conv")
    folder.ran(1, 99, 20, 30), folder.ran(1, 99, 120, 130)
    folder.other(MODEL_EXECUTE, 10, 20, 20), folder.other(MODEL_EXECUTE, 115, 118, 119)
    (device,) = report(folder.write(tmp_path))["devices"]
    assert microseconds(device, CAUSES) == [85, 1, 4]


@pytest.mark.parametrize("seed", range(4))
def test_the_figures_are_those_of_a_count_of_each_microsecond(tmp_path, stretches, seed):
    dice, folder, kernels, copies = random.Random(seed), Folder(), [], []
    for number, start in enumerate(sorted(dice.sample(range(100, 3000), 60))):
        end, sent = start + dice.choice([1, 5, 20, 200]), start - dice.randrange(1, 40)
        if dice.random() < 0.6:
            folder.operator("op", sent, start, end, stream=number)
            kernels.append((start, end, sent))
        else:
            folder.other(COPY, sent, start, end, stream=number)
            copies.append((start, end, sent))
    counts = [0, 0, 0, 0]
    for now in range(kernels[0][0], max(end for _, end, _ in kernels)):
        sent = next((sent for start, _, sent in kernels if start > now), 0)
        tests = [any(a <= now < b for a, b, _ in x) for x in (kernels, copies)]
        counts[[tests[0], now < sent, tests[1], True].index(True)] += 1
    (device,) = report(folder.write(tmp_path))["devices"]
    assert [device["computing_ns"], *device["free_between_operators"].values()] == [
        1000 * n for n in counts
    ]
    waits = [0] + [1000 * max(b[0] - a[1], 0) for a, b in zip(kernels, kernels[1:])]
    assert [task["wait_ns"] for task in read(tmp_path).tasks if task["op_name"]] == waits


def test_collectives_their_waiting_their_links_and_their_overlap(tmp_path, stretches):
    folder = talking()
    folder.write(tmp_path)
    group = str(folder.text_id("world"))[-3:]
    columns = ("name", "group", "algorithm", "bytes", "duration_ns", "wait_ns")
    assert [tuple(row[name] for name in columns) for row in read(tmp_path).collectives] == [
        (f"hcom_allReduce__{group}_0_1", "world", "RING", 1000, 100_000, 50_000),
        (f"hcom_allReduce__{group}_1_1", "world", "RING", 1000, 110_000, 10_000),
        (f"hcom_allGather__{group}_2_1", "world", "RING", 1000, 60_000, 20_000),
    ]
    summary = report(tmp_path)
    jsonschema.validate(summary, json.loads((ROOT / "ge_prof/schemas/report.json").read_text()))
    assert microseconds(summary["devices"][0], TIMES) == [200, 270, 50, 240]
    assert {x["link"]: x["bytes_per_second"] for x in summary["links"]} == {
        "HCCS": 2e10,
        "RoCE": 1e10,
    }
    counts = {"hcom_allReduce_": 2, "hcom_allGather_": 1, "first": 1, "second": 1}
    assert {op["name"]: op["count"] for op in summary["ops"]} == counts


def test_a_send_with_no_closing_tasks_says_nothing_of_bandwidth(tmp_path, stretches):
    folder = talking()
    folder.collective(9000, "hcom_allReduce_", [Step("RDMASend", 900, 901, 10**9, ROCE)])
    links = report(folder.write(tmp_path))["links"]
    assert {x["link"]: x["bytes_per_second"] for x in links}["RoCE"] == 1e10


def test_a_static_models_collective_counts_once_in_each_run(tmp_path, stretches):
    folder = Folder()
    folder.span(MODEL, LOAD, 1, 5000, 1)
    steps = [Step("Notify_Wait", 10, 30), Step("Memcpy", 30, 40, 1000, HCCS)]
    folder.collective(100, "hcom_allReduce_", steps, runs_us=(0, 100, 200))
    found = read(folder.write(tmp_path)).collectives
    assert [(x["name"][-4:], x["duration_ns"]) for x in found] == [
        (f"_0_{n}", 30_000) for n in (1, 2, 3)
    ]


@pytest.mark.parametrize(("waits", "named"), [((80, 2), [(1, 78_000)]), ((40, 41), [])])
def test_the_rank_that_the_others_wait_for(tmp_path, cli, waits, named):
    for rank, wait in enumerate(waits):
        folder = Folder(pid=100 + rank, device=rank)
        for start in itertools.islice(itertools.count(1000, 1000), 3 + rank):
            steps = [
                Step("Notify_Wait", start - wait, start),
                Step("Memcpy", start, start + 20, 1000, HCCS),
            ]
            folder.collective(start, "hcom_allReduce_", steps, rank)
        if rank:  # which the other's capture lacks
            folder.collective(
                9000, "hcom_broadcast_", [Step("Memcpy", 9000, 99000, 10, HCCS)], rank
            )
        folder.write(tmp_path)
    assert [(x["rank"], x["lag_ns"]) for x in report(tmp_path)["stragglers"]] == named
    words = "wait 78.0 µs a collective for rank 1 (device 1 of pid 101)"
    assert (words in " ".join(cli("report", ".").stdout.split())) == bool(named)


def test_the_trace_has_arrows_and_arguments_and_the_page_a_strip(tmp_path, cli):
    talking().write(tmp_path)
    (
        cli("export", ".", "--format", "trace", "-o", "trace.json"),
        cli("report", ".", "--html", "a.html"),
    )
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    starts, ends = ({e["id"]: e for e in events if e["ph"] == phase} for phase in "sf")
    assert len(starts) == 5 and starts.keys() == ends.keys()
    assert (min(e["ts"] for e in starts.values()), min(e["ts"] for e in ends.values())) == (1, 100)
    (first,) = (e for e in events if e["name"] == "first" and "args" in e)
    assert first["args"] == {"operator": "first", "type": "Type", "engine": "AI_CORE"}
    page = (tmp_path / "a.html").read_text()
    assert 'title="busy 100.00%"' in page and 'title="busy 0.00%"' in page

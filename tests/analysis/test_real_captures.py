"""Captures from Ascend hardware, and recorded model runs, against the vendor's own results."""

import json
import subprocess
import sys

import jsonschema
import pytest

from ge_prof.analysis import read
from helpers import ROOT, report
from vendor_results import CAPTURES, CASES, assert_case_matches, assert_tasks_match, ns, rows

captures = pytest.mark.parametrize("name", CAPTURES)


def replay(case, out):
    return subprocess.run(
        [sys.executable, ROOT / "tools/replay.py", case, out], capture_output=True, text=True
    )


@captures
def test_every_task_and_operator_is_the_vendors(shared, name):
    folder = shared / "data/captures" / name
    tasks = list(read(folder).tasks)
    columns = ("stream_id", "task_id", "task_start(us)", "task_time(us)")
    assert_tasks_match(tasks, folder / "expected/task_time.csv", columns)
    columns = ("Stream ID", "Task ID", "Task Start Time(us)", "Task Duration(us)")
    names = {"op_name": "Op Name", "op_type": "OP Type", "task_type": "Task Type"}
    operators = [task for task in tasks if task["op_name"]]
    assert_tasks_match(operators, folder / "expected/op_summary.csv", columns, names)


@captures
def test_api_counts_and_totals_are_the_vendors(shared, name):
    folder = shared / "data/captures" / name
    summary = report(folder)
    apis = {(api["level"], api["name"]): api for api in summary["apis"]}
    expected = rows(folder / "expected/api_statistic.csv")
    assert (len(apis), summary["warnings"]) == (len(expected), [])
    for row in expected:
        api = apis[row["Level"], row["API Name"]]
        assert api["count"] == int(row["Count"])
        assert abs(api["total_ns"] - ns(row["Time(us)"])) <= api["count"]
    jsonschema.validate(summary, json.loads((ROOT / "ge_prof/schemas/report.json").read_text()))


def test_tensors_and_cycles_are_the_vendors(shared):
    folder = shared / "data/captures/310b-2024"
    profile, (row,) = read(folder), rows(folder / "expected/op_summary.csv")
    inputs = profile.tensors[profile.tensors["direction"] == "input"]
    assert ";".join(inputs["shape"]) == row["Input Shapes"].strip('"')
    assert ";".join(inputs["data_type"]) == row["Input Data Types"]
    assert ";".join(inputs["format"]) == row["Input Formats"]
    assert profile.counters["cycles"].tolist() == [int(row["total_cycles"])]


@pytest.mark.parametrize("case", CASES)
def test_every_row_of_a_replay_cases_result(shared, tmp_path, case):
    assert replay(shared / "data/replay" / case, tmp_path).returncode == 0
    assert_case_matches(read(tmp_path), shared / "data/replay" / case)


@pytest.mark.parametrize(("chip", "ns_per_tick", "last"), [("milan", 20, None), ("david", 1, 5489)])
def test_the_cases_with_device_records_alone(shared, tmp_path, chip, ns_per_tick, last):
    replay(shared / "data/replay" / chip / "cli_pipe_utilization_task", tmp_path)
    profile = read(tmp_path)
    assert profile.tasks["duration_ns"].tolist() == [(2294967295 - 2294165265) * ns_per_tick]
    (counters,) = profile.counters
    assert (counters["cycles"], counters["counter_0"], counters["counter_9"]) == (
        24938873,
        8700661,
        last,
    )


def test_replay_takes_a_generated_case_and_names_a_bad_line(tmp_path):
    case = tmp_path / "cloud/case"
    case.mkdir(parents=True)
    files = {
        "host_api_data": "0 5 10000 7 100 200",
        "host_node_basic_data": "0 0 10000 7 200 conv Conv2D",
        "host_runtime_track_data": "0 802 5000 7 150 1 3 4",
        "device_hwts_data": "0 0 4 3 1000\r\n1 0 4 3 1250\r\n\r\n",
    }
    for name, text in files.items():
        (case / f"{name}.txt").write_text(text)
    replay(case, tmp_path / "out")
    (task,) = read(tmp_path / "out").tasks
    assert (task["device"], task["op_name"], task["op_type"], task["duration_ns"]) == (
        1,
        "conv",
        "Conv2D",
        2500,
    )
    (case / "device_hwts_data.txt").write_text("0 0 4 3 1000\n1 0 x")
    assert "device_hwts_data.txt:2" in replay(case, tmp_path / "out").stderr

"""Compares what we read with the vendor's right answers."""

import csv
from collections import defaultdict
from decimal import Decimal

import pytest

from prof_folders import CHIPS, WALL_US
from replay import read_case

CAPTURES = ["310b-2024", "910b-2025", "910b-2026"]
CASES = [
    "cloud/subscribe_model_test",
    "dc/subscribe_model_with_loop_test",
    "milan/subscribe_model_mix_aic_test",
    "milan/subscribe_model_test",
    "mini/subscribe_model_test",
    "mini_v3/subscribe_model_test",
]


def rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def ns(microseconds):
    return int(Decimal(microseconds.strip()) * 1000)


def assert_tasks_match(tasks, expected_path, columns, names=None):
    """`columns` are the file's for stream, task, start and duration."""
    by_id = defaultdict(list)
    for task in tasks:
        by_id[task["stream"], task["task"]].append(task)
    expected = rows(expected_path)
    assert len(expected) == len(tasks) > 0
    for row in expected:
        stream, task_id, start, duration = (row[column] for column in columns)
        (task,) = by_id[int(stream), int(task_id)]
        assert abs(task["start_ns"] - ns(start)) <= 200
        assert abs(task["duration_ns"] - ns(duration)) <= 2
        assert all(task[ours] == row[theirs] for ours, theirs in (names or {}).items())


def assert_case_matches(profile, case, check_starts=True):
    """Every row of result.txt, whose times are on the device's own clock."""
    folder = read_case(case)
    device_zero = WALL_US * 1000 - folder.began_ns + folder.anchor[0]
    device_zero -= int(folder.anchor[1] * 1000 / Decimal(str(CHIPS[case.parent.name][1])))
    found = defaultdict(list)
    for task in profile.tasks:
        found[task["op_name"], task["op_type"]].append(task)
    found["keypoint_op", "na"] = list(profile.iterations)
    lines = (case / "result.txt").read_text().splitlines()
    for _, _, name, op_type, duration, start, *_ in map(str.split, lines):
        if not any(
            abs(row["duration_ns"] - int(duration)) <= 2
            and (not check_starts or abs(row["start_ns"] - device_zero - int(start)) <= 2)
            for row in found[name, op_type]
        ):
            pytest.fail(f"no {name} of {duration} ns at {start}")

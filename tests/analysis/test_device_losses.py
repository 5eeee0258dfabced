"""What a device's log can lose or bend: tasks, their ends, the host's side, and its clock."""

import json
import struct

import pytest

from device_work import Folder
from ge_prof.analysis import read
from ge_prof.analysis._decode import device_tasks
from ge_prof.analysis._output.summary import summarise
from ge_prof.analysis._store import index
from helpers import report
from prof_folders import EXECUTE, FLIP_TASK, MODEL, RUNTIME, WALL_US

ENABLE, DISABLE, MS, SECOND = 64, 65, 10**6, 10**9


@pytest.fixture(params=["whole", "in small stretches"])
def stretches(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(index, "SAMPLE_EVERY", 1)
        monkeypatch.setattr(device_tasks, "STRETCH", 50)


def closed(folder, parent, end_us):
    path = folder.write(parent)
    end = {"collectionTimeEnd": str(WALL_US + end_us), "clockMonotonicRaw": str(end_us * 1000)}
    for part in ("host", "device_0"):
        (path / part / "end_info").write_text(json.dumps(end))
        for file in list((path / part / "data").iterdir()):
            file.with_name(f"{file.name}.done").write_text(f"filesize:{file.stat().st_size}")
    return path


def steady(count, logged=lambda number: True):
    """One launch a millisecond, which starts 10 µs later."""
    folder = Folder()
    for number in range(1, count + 1):
        folder.launch(number * MS, 1, number, f"op{number}", "Type")
        if logged(number):
            folder.ran(1, number, number * 1000 + 10, number * 1000 + 60)
    return folder


@pytest.mark.parametrize("lost", [range(1, 61), range(20, 80), range(41, 101)], ids=str)
def test_launches_that_have_no_task_are_counted(tmp_path, stretches, lost):
    summary = report(closed(steady(100, lambda n: n not in lost), tmp_path, 101_000))
    (device,), (warning,) = summary["devices"], summary["warnings"]
    assert (device["launches"], device["launches_without_task"]) == (100, 60)
    assert "60 of 100 launches have no task" in warning


def test_launches_that_were_queued_when_the_capture_ended_are_no_fault(tmp_path, stretches):
    folder = steady(100, lambda n: n < 98)
    folder.stars(0, 1, 98, 99_900 * 50)
    summary = report(closed(folder, tmp_path, 100_100))
    assert summary["devices"][0]["launches_without_task"] == 2
    assert (summary["warnings"], summary["unfinished_tasks"]) == ([], [])


def test_a_task_that_hangs_is_listed_and_those_behind_it_are_not_lost(tmp_path, stretches, cli):
    folder = steady(100, lambda n: n < 50)
    folder.stars(0, 1, 50, 50_010 * 50)
    folder.other(DISABLE, 5_000_000, 5_000_010, 5_000_011)
    summary = report(closed(folder, tmp_path, 5_100_000))
    (task,), (warning,) = summary["unfinished_tasks"], summary["warnings"]
    assert (task["op_name"], task["stuck"], task["duration_ns"] // MS) == ("op50", True, 4950)
    assert "never ended" in warning and len(read(tmp_path).tasks) == 50
    assert "op50" in cli("report", ".").stdout.partition("Unfinished tasks")[2]
    cli("export", ".", "--format", "trace", "-o", "trace.json")
    assert "op50 (unfinished)" in (tmp_path / "trace.json").read_text()


@pytest.mark.parametrize(("since", "until"), [(0, 55), (2000, 3000)])
def test_a_window_lists_the_hung_task_that_it_overlaps(tmp_path, since, until):
    folder = steady(50, lambda n: n < 50)
    folder.stars(0, 1, 50, 50_010 * 50)
    folder.other(DISABLE, 5_000_000, 5_000_010, 5_000_011)
    since, until = (WALL_US * 1000 + ms * MS for ms in (since, until))
    summary = summarise(read(closed(folder, tmp_path, 5_100_000), since=since, until=until))
    assert [(x["op_name"], x["stuck"]) for x in summary["unfinished_tasks"]] == [("op50", True)]


def test_a_long_kernel_that_the_captures_end_cuts_has_not_hung(tmp_path):
    folder = Folder()
    for us in range(1000, 2_000_000, 400_000):
        folder.operator("long", us, us + 10, us + 399_000)
    folder.launch(2001 * MS, 1, 99, "long", "Type")
    folder.stars(0, 1, 99, 2_001_010 * 50)
    folder.other(DISABLE, 2_300_000, 2_300_010, 2_300_011)
    summary = report(closed(folder, tmp_path, 2_310_000))
    assert ([x["stuck"] for x in summary["unfinished_tasks"]], summary["warnings"]) == ([False], [])


def test_a_run_with_a_fault_is_no_whole_run_though_its_number_is_used_again(tmp_path):
    folder = Folder()
    for iteration, us in ((1, 1000), (2, 2000), (2, 3000), (2, 4000)):
        folder.span(MODEL, EXECUTE, us * 1000 - 9000, us * 1000 + 900_000, 7)
        folder.keypoint(0, iteration, 7, us * 50)
        folder.operator("first", us, us + 10, us + 110)
        folder.launch(us * 1000 + 500, 1, task := folder.new_task(), "second", "Type")
        folder.stars(0, 1, task, (us + 200) * 50)
        if us != 2000:
            folder.stars(1, 1, task, (us + 500) * 50)
        folder.keypoint(1, iteration, 7, (us + 600) * 50)
    (model,) = report(closed(folder, tmp_path, 5000))["models"]
    assert model["run_operators_ns"] == 400_000


def test_the_time_after_a_fault_is_not_blamed_on_the_host(tmp_path, stretches, cli):
    folder = steady(50, lambda n: n < 50)
    folder.stars(0, 1, 50, 50_010 * 50)
    folder.next_task = 50
    for us in range(3_050_000, 3_100_000, 1000):
        folder.operator("later", us, us + 10, us + 60)
    summary = report(closed(folder, tmp_path, 3_200_000))
    (device,), (task,) = summary["devices"], summary["unfinished_tasks"]
    assert (task["op_name"], task["duration_ns"]) == ("op50", 3 * SECOND)
    assert device["free_unfinished_ns"] == 3 * SECOND and device["free_launch_ns"] < 100 * MS
    assert "mostly after a task that never ended" in " ".join(cli("report", ".").stdout.split())


@pytest.mark.parametrize("is_cut", [False, True])
def test_host_records_that_end_before_the_devices_are_warned_of(tmp_path, is_cut):
    folder = steady(20)
    folder.types |= {(RUNTIME, ENABLE): "PROFILING_ENABLE", (RUNTIME, DISABLE): "PROFILING_DISABLE"}
    folder.other(ENABLE, 1, 10, 11)
    for number in range(21, 80):
        folder.ran(1, number, number * 1000 + 10, number * 1000 + 60)
    if not is_cut:
        folder.other(DISABLE, 21_000, 21_010, 21_011)
    warnings = report(closed(folder, tmp_path, 100_000))["warnings"]
    assert ["aclprofFinalize" in text for text in warnings] == [True] * is_cut


def test_a_deep_queue_that_ends_in_a_task_of_the_runtimes_is_no_cut(tmp_path):
    folder = Folder()
    for number in range(1, 30):
        folder.operator("op", number, number * 100_000, number * 100_000 + 99_000)
    for kind, us in ((0, 3_100_000), (1, 3_100_001)):
        folder.stars(kind, 1, 99, us * 50, queue_type=3)
    assert report(closed(folder, tmp_path, 3_200_000))["warnings"] == []


def test_tasks_that_are_there_and_cannot_be_matched_are_not_called_overwritten(tmp_path):
    folder = steady(100, lambda n: n < 20 or n > 90)
    for number in range(20, 91):
        folder.ran(1, 1000 + number, number * 1000 + 10, number * 1000 + 60)
    (warning,) = report(closed(folder, tmp_path, 101_000))["warnings"]
    assert "71 of 100 launches could not be matched" in warning


def wrapping(skew_of, logs_flips=True, laps=6, lap_ns=SECOND, rest_ns=0):
    """Ids wrap once a lap, through a flip with the id 0. Tasks start 5 µs after their launch.
    The device rests in the middle of the third lap."""
    folder, names = Folder(), []
    folder.anchor = 0, 10**9
    for lap in range(laps):
        for place, task in enumerate(range(0, 65536, 655)):
            time = 10 * MS + lap * lap_ns + place * (lap_ns // 101)
            time += rest_ns * ((lap, place) > (2, 50))
            ticks = 10**9 + (time + 5000 + skew_of(time)) // 20
            folder.task(1, task, ticks, ticks + 50)
            if lap and not task:
                folder.track(time, 1, lap << 16, FLIP_TASK)
                if logs_flips:
                    folder.flip(1, lap, 0, ticks + 1)
            else:
                names.append(f"{lap}:{task}")
                folder.launch(time, 1, task, names[-1], "Type")
    return folder, names


@pytest.mark.parametrize("logs_flips", [True, False])
def test_the_task_that_marks_a_wrap_is_no_kernel(tmp_path, stretches, logs_flips):
    folder, names = wrapping(lambda time: 0, logs_flips)
    summary = report(folder.write(tmp_path))
    assert {x["type"]: x["count"] for x in summary["tasks"]} == {"AI_CORE": 601, "FLIP_TASK": 5}
    assert summary["devices"][0]["computing_ns"] == 1000 * len(names)
    assert summary["warnings"] == []


@pytest.mark.parametrize("logs_flips", [True, False])
@pytest.mark.parametrize("skew", [-1700 * MS, -72 * MS, 1700 * MS])
def test_tasks_keep_their_names_under_a_large_skew(tmp_path, stretches, skew, logs_flips):
    folder, names = wrapping(lambda time: skew, logs_flips)
    summary = report(folder.write(tmp_path))
    assert [x["op_name"] for x in read(tmp_path).tasks if x["op_name"]] == names
    assert summary["devices"][0]["clock_skew_ns"] == pytest.approx(-skew, abs=10_000)
    assert [f"{abs(skew) // MS:,}.0 ms" in text for text in summary["warnings"]] == [True]
    window = read(tmp_path, since=WALL_US * 1000 + 2010 * MS, until=WALL_US * 1000 + 3005 * MS)
    assert {x["op_name"][0] for x in window.tasks if x["op_name"]} == {"2"}


@pytest.mark.parametrize("skew", [-1700 * MS, 1700 * MS])
@pytest.mark.parametrize("rest", [10 * SECOND, 86_400 * SECOND])
def test_a_skew_that_builds_while_the_device_rests_is_corrected(tmp_path, stretches, skew, rest):
    folder, names = wrapping(lambda time: skew * (time > rest), True, 12, 300 * MS, rest)
    summary = report(closed(folder, tmp_path, (rest + 4 * SECOND) // 1000))
    assert [x["op_name"] for x in read(tmp_path).tasks if x["op_name"]] == names
    assert summary["devices"][0]["clock_skew_ns"] == pytest.approx(-skew, rel=0.02)
    assert ["has been corrected" in text for text in summary["warnings"]] == [True]


def test_a_day_of_drift_is_corrected_all_along(tmp_path):
    folder, names = wrapping(lambda time: -time // 50_000, laps=24, lap_ns=3600 * SECOND)
    profile = read(folder.write(tmp_path))
    sent = {x["subject"]: x["start_ns"] for x in profile.spans}
    lags = [x["start_ns"] - sent[x["op_name"]] for x in profile.tasks if x["op_name"]]
    assert len(lags) == len(names) and 0 < min(lags) <= max(lags) < 10_000


def test_later_anchors_correct_a_drift_that_launches_cannot_show(tmp_path):
    folder, names = wrapping(lambda time: time // 4, logs_flips=False)
    for time in range(2 * SECOND, 9 * SECOND, 2 * SECOND):
        folder.add_device("ge_prof_anchors.data", struct.pack("<QQ", time, 10**9 + time // 16))
    assert [x["op_name"] for x in read(folder.write(tmp_path)).tasks if x["op_name"]] == names


def test_a_deep_queue_is_not_taken_for_skew(tmp_path):
    folder = Folder()
    for number in range(1, 500):
        folder.operator("op", number * 100, number * 1000, number * 1000 + 990)
    assert report(folder.write(tmp_path))["devices"][0]["clock_skew_ns"] == 0


def test_a_small_skew_keeps_the_arrows_and_the_causes_and_msprofs_times(tmp_path, cli):
    folder = Folder()
    for us in range(1000, 101_000, 100):  # each gap is 60 µs before the launch, and 1 or 39 after
        lag = 1 if us == 1000 else 39
        folder.operator("op", us - lag, us - 41, us - 41 + 1)
    (device,) = report(folder.write(tmp_path / "prof"))["devices"]
    assert device["clock_skew_ns"] == pytest.approx(41_000, abs=10)
    assert device["free_launch_ns"] / device["free_ns"] == pytest.approx(60 / 99, abs=0.01)
    assert read(tmp_path).tasks["start_ns"][0] == WALL_US * 1000 + 959_000
    assert "41.0 µs behind the host's" in " ".join(cli("report", "prof").stdout.split())
    cli("export", "prof", "--format", "trace", "-o", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    outs, ins = ({x["id"]: x["ts"] for x in events if x["ph"] == phase} for phase in "sf")
    assert len(outs) == 1000 and all(ins[arrow] > time for arrow, time in outs.items())

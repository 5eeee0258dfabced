"""Recorded runs, played through the direct collector, give what the originals gave."""

import pytest

import ge_prof
from device_work import talking
from ge_prof.analysis import read
from helpers import report
from prof_folders import ProfFolder
from replay import read_case
from standins.machine import Machine, Recording
from vendor_results import CAPTURES, CASES, assert_case_matches

pytestmark = pytest.mark.isolated
COLUMNS = ("device", "stream", "task", "op_name", "op_type", "task_type")
old_names = pytest.mark.parametrize("names_are_old", [False, True])


def play(libraries, original, names_are_old=False):
    recording = Recording(original)
    machine = Machine(libraries, **recording.facts())
    machine.open_device(recording.device, True)
    config = {"profiler": {"switch": "on", "output": "prof", "task_time": "l1"}}
    with ge_prof.profiling(config, collector="direct"):
        recording.play(machine, names_are_old)
    assert ge_prof.status().dropped == 0
    played, expected = read("prof").tasks, read(original).tasks
    assert len(played) == len(expected) > 0
    for column in COLUMNS:
        assert played[column].tolist() == expected[column].tolist()
    # CANN writes the driver's kHz as a 32-bit float, which can move a duration by 1 ns.
    assert abs(played["duration_ns"] - expected["duration_ns"]).max() <= 1


def apis(folder):
    return {(api["level"], api["name"]): api["count"] for api in report(folder)["apis"]}


@old_names
@pytest.mark.parametrize("name", CAPTURES)
def test_a_real_capture(libraries, shared, name, names_are_old):
    original = shared / "data/captures" / name
    play(libraries, original, names_are_old)
    assert apis("prof") == apis(original)
    for column in ("op_name", "shape"):
        assert read("prof").tensors[column].tolist() == read(original).tensors[column].tolist()
    assert report()["warnings"] == []


@pytest.mark.parametrize("case", [case for case in CASES if case.startswith(("milan", "mini_v3"))])
def test_a_replay_case(libraries, shared, tmp_path, case):
    case = shared / "data/replay" / case
    read_case(case).write(tmp_path / "original")
    play(libraries, tmp_path / "original")
    assert_case_matches(read("prof"), case, check_starts=False)


@old_names
@pytest.mark.parametrize("chip", ["milan", "mini_v3", "david"])
def test_a_generated_run(libraries, tmp_path, chip, names_are_old):
    folder = ProfFolder(chip, device=1)
    for task in range(500):
        folder.launch(10**10 + 10 * task, 3, task, f"conv{task}", "Conv2D")
        folder.task(3, task, 10**11 + 1000 * task, 10**11 + 1001 * task + 1)
    folder.span(5500, 1, 20, 90, folder.text_id("hcom_allReduce_"))
    folder.write(tmp_path / "original")
    play(libraries, tmp_path / "original", names_are_old)
    assert apis("prof") == {("node", "launch"): 500, ("communication", "hcom_allReduce_"): 1}


@old_names
def test_collectives_with_the_names_in_their_records(libraries, tmp_path, names_are_old):
    talking().write(tmp_path / "original")
    play(libraries, tmp_path / "original", names_are_old)
    played, expected = (read(folder).collectives for folder in ("prof", tmp_path / "original"))
    for column in ("name", "group", "algorithm", "bytes", "wait_ns"):
        assert played[column].tolist() == expected[column].tolist() != []

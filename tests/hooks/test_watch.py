"""The `watch` option and `ge-prof capture`, with this process as the worker."""

import ctypes
import json
import logging
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ge_prof
from helpers import captures, journal_events, loads, logged, stream, threads, wait_until
from standins.build import RELEASES

isolated = pytest.mark.isolated
pytestmark = pytest.mark.cann(*RELEASES)


def config(switch, output="prof"):
    return json.dumps(
        {"profiler": {"switch": switch, "output": output}, "ge_prof": {"watch": True}}
    )


def watch(switch="off"):
    Path("acl.json").write_text(config(switch))
    ge_prof.init("acl.json")


def recording():
    return ge_prof.status().recording


def answers():
    return [event for event in journal_events() if event["event"] == "answer"]


def post_request(seconds, **fields):
    fields = {"id": str(time.time_ns()), "deadline_ns": time.time_ns() + 10**11} | fields
    Path("request").write_text(json.dumps({"seconds": seconds} | fields))
    os.rename("request", "prof/ge_prof_request.json")
    return fields["id"]


def wait_for_answer(request, finished):
    wanted = (request, finished)
    return wait_until(lambda: [a for a in answers() if (a["request"], a["finished"]) == wanted])[0]


def let_it_look_at_the_config():
    """Each answer takes a turn of the keeper's, and it reads a file within two whole ones."""
    for _ in range(3):
        wait_for_answer(post_request(0.001), finished=False)


def start_capture(seconds):
    command = [
        sys.executable,
        "-m",
        "ge_prof",
        "capture",
        "--config",
        "acl.json",
        "--seconds",
        str(seconds),
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def capture(seconds=0.3):
    with start_capture(seconds) as command:
        return command.stdout.read(), command.wait()


def in_place(text):
    Path("acl.json").write_text(text)


def by_rename(text):
    Path("new").write_text(text)
    os.rename("new", "acl.json")


def as_kubernetes_does(text):
    version = f"..{time.monotonic_ns()}"
    os.mkdir(version)
    Path(version, "acl.json").write_text(text)
    os.symlink(version, "..data_tmp")
    os.rename("..data_tmp", "..data")
    if not os.path.lexists("acl.json"):
        os.symlink("..data/acl.json", "acl.json")


@isolated
@pytest.mark.parametrize("how", ["in_place", "by_rename", "as_kubernetes_does"])
def test_flipping_the_switch_starts_and_stops_a_capture(how):
    write = globals()[how]
    write(config("off"))
    ge_prof.init("acl.json")
    ge_prof.report_model_load(1, "early")
    write(config("on"))
    wait_until(recording)
    write(config("off"))
    wait_until(lambda: "stopped" in ge_prof.status().reason)
    assert stream(*captures(), "unaging.additional.hash_dic").endswith(b":early\n")


@isolated
def test_a_flip_takes_the_files_other_settings_from_the_first_working_folder():
    watch()
    ge_prof.report_model_load(1, "early")
    home = Path.cwd()
    os.chdir("prof")
    (home / "acl.json").write_text(config("on", output="moved"))
    assert Path(wait_until(lambda: ge_prof.status().output)).parent == home / "moved"
    assert loads("name", folder=home) == [("early",)]


@isolated
def test_a_broken_empty_or_missing_file_changes_nothing_and_warns_once():
    warnings = logged()
    watch("on")
    in_place(config("off")[:-9])
    wait_until(lambda: warnings)
    for damage in (lambda: in_place(""), lambda: os.unlink("acl.json")):
        damage()
        let_it_look_at_the_config()
    assert recording()
    assert len(warnings) == 1
    in_place(config("off"))
    wait_until(lambda: not recording())


@isolated
def test_deinit_ends_the_watcher():
    before = threads()
    watch()
    assert threads() == before + 1
    ge_prof.deinit()
    wait_until(lambda: threads() == before)


@isolated
def test_racing_inits_and_deinits_leave_no_thread():
    def churn(_):
        for _ in range(50):
            ge_prof.init(json.loads(config("off")))
            ge_prof.deinit()

    before = threads()
    logging.disable()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, range(4)))
    wait_until(lambda: threads() == before, 5)


@isolated
def test_it_answers_while_the_gil_is_held():
    watch()
    command = f"{sys.executable} -m ge_prof capture --config acl.json --seconds 0.1"
    assert ctypes.PyDLL(None).system(command.encode()) == 0


@isolated
def test_a_worker_forked_from_c_answers_and_ends():
    watch()
    reading, writing = os.pipe()
    if (pid := ctypes.PyDLL(None).fork()) == 0:
        ctypes.PyDLL(None).read(reading, ctypes.create_string_buffer(1), 1)
        ge_prof.deinit()
        os._exit(0)
    wait_until(lambda: list(Path("prof").glob(f"ge_prof_{pid}_*")), 5)
    assert "2 of 2 workers answered" in capture(0.1)[0]
    os.write(writing, b"x")
    assert os.waitpid(pid, 0)[1] == 0


@isolated
def test_a_child_that_only_runs_another_program_leaves_nothing():
    watch("on")
    before = sorted(os.listdir("prof"))
    for _ in range(5):
        subprocess.run(["true"], preexec_fn=int)
    assert sorted(os.listdir("prof")) == before


@isolated
@pytest.mark.parametrize("calls", [["start"], ["stop", "start"]], ids=" ".join)
def test_a_request_leaves_a_capture_that_the_program_has_since_asked_for(calls):
    watch()
    wait_for_answer(post_request(3600), finished=False)
    folder = [getattr(ge_prof, call)() for call in calls][-1].output
    wait_for_answer(post_request(0.001), finished=True)  # which ends the first one too
    assert (recording(), ge_prof.status().output) == (True, folder)


@isolated
def test_it_is_still_found_after_the_host_has_closed_its_descriptors():
    watch()
    os.closerange(3, 4096)
    let_it_look_at_the_config()
    assert capture(0.1)[1] == 0


@isolated
def test_an_idle_worker_answers_and_stops_by_itself():
    watch()
    ge_prof.report_model_load(1, "early")
    output, status = capture()
    (folder,) = captures()
    assert status == 0
    assert f"1 of 1 workers answered.\n  pid {os.getpid()}: {folder.resolve()}\n" in output
    assert (folder / "host/end_info").exists()
    assert b":early\n" in stream(folder, "unaging.additional.hash_dic")
    assert not Path("prof/ge_prof_request.json").exists()


@isolated
def test_a_killed_command_leaves_a_request_with_no_path_which_the_next_replaces():
    watch()
    with start_capture(3600) as command:
        wait_until(recording)
        assert "another `ge-prof capture`" in capture()[0]
        command.kill()
    request = json.loads(Path("prof/ge_prof_request.json").read_text())
    assert request.keys() == {"version", "id", "seconds", "deadline_ns"}
    assert capture()[1] == 0
    assert not recording()
    assert len(captures()) == 2


@isolated
def test_a_request_cannot_choose_the_folder_and_junk_is_ignored():
    warnings = logged()
    watch()
    request = Path("prof/ge_prof_request.json")
    fields = {"id": "x", "seconds": 0.1, "deadline_ns": time.time_ns() + 10**11}
    for junk in (
        "{",
        "[1]",
        json.dumps(fields | {"seconds": 1e9}),
        json.dumps(fields | {"id": "old", "deadline_ns": 1}),
    ):
        request.write_text(junk)
        # The keeper looks for a request in the turn before the one in which it reads a config.
        seen = len(warnings)
        in_place(config("off").replace('"watch"', f'"odd{seen}": 1, "watch"'))
        wait_until(lambda seen=seen: len(warnings) > seen)
    assert (captures(), answers()) == ([], [])
    wait_for_answer(post_request(0.1, output="evil", path="evil"), finished=True)
    assert (len(captures()), recording()) == (1, False)
    assert sorted(os.listdir()) == ["acl.json", "prof"]
    assert all('"odd' in warning for warning in warnings)


@isolated
def test_a_capture_that_was_running_goes_on():
    watch("on")
    output, status = capture()
    assert (status, recording()) == (0, True)
    assert "recording already" in output


@isolated
def test_it_fails_if_nobody_answers_and_says_who_did_not():
    in_place(config("off"))
    output, status = capture()
    assert (status, os.listdir()) == (1, ["acl.json"])
    assert "nobody answered" in output
    ge_prof.init({}, journal="prof")
    output, status = capture()
    assert status == 1
    assert f"0 of 1 workers answered.\n  pid {os.getpid()}: did not answer" in output


def test_after_a_bare_acl_init_each_request_gets_a_named_capture_that_ends(cann):
    cann.acl_init()
    watch()
    cann.set_device(0)
    ge_prof.set_device(0)
    for _ in range(2):
        output, status = capture(0.1)
        assert (status, cann.is_capturing(), recording()) == (0, False, False)
        assert f"pid {os.getpid()}: {cann.folders()[-1]}\n" in output


@pytest.mark.cann("9.0")
def test_a_worker_whose_device_is_busy_is_said_to_have_no_tasks(cann):
    cann.turn(device_busy=True)
    watch()
    ge_prof.set_device(0)
    output, status = capture(0.1)
    assert status == 0
    assert f"{cann.folders()[0]} (no device tasks: " in output


def test_a_worker_that_gets_no_start_says_so(cann):
    cann.acl_init()
    watch()
    output, status = capture()
    assert (status, cann.is_capturing()) == (1, False)
    assert "recorded nothing: waiting for the collector's START" in output


def test_a_capture_that_acl_init_owns_is_named_and_left_running(cann):
    cann.open_capture()
    watch()
    cann.finish_replays()
    assert "acl.init" in capture()[0]
    assert cann.is_capturing()


def test_a_master_opens_no_cann_capture_on_request(cann):
    watch()
    if (pid := os.fork()) == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    assert "a server's master" in capture()[0]
    assert cann.count("MsprofInit") == 0
    assert [answer["recorded"] for answer in answers()] == [False] * 2


def test_check_warns_against_giving_the_file_to_acl_init(cli, tmp_path):
    for switch in ("on", "off"):
        (tmp_path / "acl.json").write_text(config(switch))
        done = cli("check", "acl.json")
        assert done.returncode == 0
        assert ("give acl.init another file" in done.stdout) == (switch == "on")

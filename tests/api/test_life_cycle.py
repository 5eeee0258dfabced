"""init, start, stop and deinit on the embedded collector."""

import json
import logging
import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import ge_prof
from helpers import OFF, ON, captures, descriptors, loads, logged, resident, stream, threads
from isolation import in_fork

pytestmark = pytest.mark.isolated


@pytest.mark.parametrize("config", [None, {}, OFF, {"dump": {}}])
def test_off_loads_no_collector_and_makes_no_thread_or_file(config):
    before = threads()
    status = ge_prof.init(config)
    ge_prof.report_model_load(1, "det")
    assert (status.recording, status.collector, status.owner) == (False, None, None)
    assert "off" in status.reason
    assert threads() == before
    assert os.listdir() == []
    assert "libge_prof_collector" not in Path("/proc/self/maps").read_text()
    assert [model.name for model in ge_prof.models()] == ["det"]


def test_the_status_of_a_capture_is_ready_for_json():
    status = ge_prof.init(ON)
    assert (status.recording, status.collector, status.owner) == (True, "embedded", "self")
    assert Path(status.output) == captures()[0].resolve()
    assert "libprofapi.so was not found" in status.reason
    assert json.loads(json.dumps(status.as_dict()))["dropped"] == 0
    assert ge_prof.enabled()


def test_task_time_off_records_without_l0():
    status = ge_prof.init({"profiler": ON["profiler"] | {"task_time": "off"}})
    ge_prof.report_model_load(1, "det")
    assert status.recording
    assert not ge_prof.enabled()
    ge_prof.deinit()
    assert stream(status.output, "unaging.additional.model_exeom") == b""
    assert loads("name") == [("det",)]


def test_the_config_comes_from_the_environment():
    Path("acl.json").write_text(json.dumps(ON))
    os.environ["GE_PROF_CONFIG"] = "acl.json"
    assert ge_prof.init().recording


def test_a_missing_config_is_an_error_and_init_can_be_tried_again():
    with pytest.raises(ge_prof.ConfigError, match=r"nowhere\.json.*No such file"):
        ge_prof.init("nowhere.json")
    assert ge_prof.init(ON).recording


def test_a_second_init_warns_and_an_inner_profiling_block_ends_nothing():
    warnings = logged()
    with ge_prof.profiling(ON) as status:
        with ge_prof.profiling(OFF) as inner:
            assert inner == status
        assert ge_prof.status().recording
    assert not ge_prof.status().recording
    assert len(warnings) == 1
    assert "already" in warnings[0]


@pytest.mark.parametrize("output", ["file", "file/below", "/proc/new/folder", "x" * 300])
@pytest.mark.parametrize("journal", [None, "new/journal"])
def test_an_unusable_output_is_refused_at_init_and_nothing_is_left(output, journal):
    Path("file").touch()
    before = threads(), descriptors()
    with pytest.raises(ge_prof.ConfigError, match="output folder") as error:
        ge_prof.init({"profiler": {"switch": "on", "output": output}}, journal=journal)
    assert output in str(error.value)
    assert os.listdir() == ["file"]
    assert (threads(), descriptors()) == before
    assert ge_prof.init(ON).recording


def test_the_absolute_folder_is_logged_and_a_later_chdir_changes_nothing():
    messages = logged(logging.INFO)
    home = Path.cwd()
    ge_prof.init(OFF)
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    ge_prof.start()
    ge_prof.report_model_load(1, "det")
    ge_prof.deinit()
    assert any(str(home / "prof") in message for message in messages)
    assert os.listdir() == []
    assert loads("name", folder=home / "prof") == [("det",)]


def test_start_without_init_uses_the_defaults():
    assert Path(ge_prof.start().output).parent == Path.cwd() / "ge_prof_output"


def test_start_record_and_stop_may_each_have_their_own_thread():
    ge_prof.init(OFF)
    for step in (ge_prof.start, lambda: ge_prof.report_model_load(1, "det"), ge_prof.stop):
        thread = threading.Thread(target=step)
        thread.start()
        thread.join()
    assert len(stream(captures()[0], "unaging.additional.model_exeom")) == 256


def test_a_hundred_captures_are_whole_and_leave_nothing_growing():
    ge_prof.init(OFF)
    ge_prof.report_model_load(7, "early")
    usage = []
    for _ in range(100):
        ge_prof.start()
        ge_prof.stop()
        usage.append((descriptors(), resident()))
    assert len(captures()) == 100
    for capture in captures():
        assert len(stream(capture, "unaging.additional.model_exeom")) == 256
        assert stream(capture, "unaging.additional.hash_dic").endswith(b":early\n")
        assert (capture / "host/end_info").exists()
    assert usage[-1][0] == usage[10][0]
    assert usage[-1][1] - usage[10][1] < 1_000_000
    assert "ge_prof_writer" not in {
        p.read_text().strip() for p in Path("/proc/self/task").glob("*/comm")
    }
    assert loads("name") == [("early",)]


def test_the_journal_option_keeps_it_on_while_the_switch_is_off():
    status = ge_prof.init(OFF, journal="log")
    ge_prof.report_model_load(1, "det")
    assert (status.recording, status.collector) == (False, None)
    assert os.listdir() == ["log"]
    assert loads("name", folder="log") == [("det",)]


def test_it_is_a_good_guest():
    os.umask(0)
    handlers = [
        line for line in Path("/proc/self/status").read_text().split("\n") if "SigCgt" in line
    ]
    before = set(os.listdir("/proc/self/fd"))
    ge_prof.init(ON)
    ge_prof.report_model_load(1, "det")
    for fd in set(os.listdir("/proc/self/fd")) - before:
        assert not os.path.exists(f"/proc/self/fd/{fd}") or not os.get_inheritable(int(fd))
    (writer,) = (
        p for p in Path("/proc/self/task").iterdir() if "writer" in (p / "comm").read_text()
    )
    blocked = int((writer / "status").read_text().split("SigBlk:")[1].split()[0], 16)
    assert all(blocked >> (number - 1) & 1 for number in (signal.SIGINT, signal.SIGTERM))
    caught = int(Path("/proc/self/status").read_text().split("SigCgt:")[1].split()[0], 16)
    assert caught % 2**31 == int(handlers[0].split()[1], 16) % 2**31  # above are libc's own
    ge_prof.deinit()
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in Path().rglob("*")}
    assert modes == {(True, 0o750), (False, 0o640)}


def _load_in_child():
    ge_prof.report_model_load(2, "child's")
    result = os.getpid(), ge_prof.status().output, [model.name for model in ge_prof.models()]
    ge_prof.deinit()
    return result


def test_a_forked_child_writes_its_own_capture_and_names_inherited_models():
    parents = ge_prof.init(ON).output
    ge_prof.report_model_load(1, "parent's")
    pid, childs, names = in_fork(_load_in_child)
    ge_prof.deinit()
    assert names == ["parent's", "child's"]
    assert len(stream(childs, "unaging.additional.model_exeom")) == 2 * 256
    assert len(stream(parents, "unaging.additional.model_exeom")) == 256
    expected = [(os.getpid(), "parent's"), (pid, "child's")]
    assert loads("pid", "name") == expected
    for journal in Path("prof").glob("*.jsonl"):
        journal.unlink()
    assert loads("pid", "name") == expected


def test_a_child_that_makes_no_call_writes_nothing():
    ge_prof.init(ON)
    in_fork(ge_prof.deinit)
    assert len(os.listdir("prof")) == 2
    assert ge_prof.status().recording


def test_the_capture_is_closed_at_exit():
    subprocess.run([sys.executable, "-c", f"import ge_prof; ge_prof.init({ON})"], check=True)
    assert (captures()[0] / "host/end_info").exists()


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, ge_prof; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"numpy", "rich", "jsonschema", "ge_prof.analysis", "ge_prof.cli", "ge_prof.hooks"}
    assert not heavy & set(modules)

"""The direct collector's life cycle, on the stand-in machine."""

import ctypes
import itertools
import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import ge_prof
import isolation
from ge_prof import direct
from ge_prof.analysis import read
from helpers import (
    LOADERS,
    ON,
    captures,
    counts,
    descriptors,
    loads,
    logged,
    report,
    threads,
    wait_until,
)
from standins.machine import SCHEDULER, SPAN, TASK_LOG, Machine

pytestmark = pytest.mark.isolated
L0, ACL_API, RUNTIME_API, REPORT_LOADED = 0x800, 0x1, 0x100, 0x8000_0000
INIT, START, STOP = range(3)
TASK_NS = 2000
STREAM = 0x100


def begin(**keys):
    ge_prof.init({"profiler": ON["profiler"] | keys}, collector="direct")


def with_open_devices(libraries, *devices, **facts):
    machine = Machine(libraries, **facts)
    for device in devices:
        machine.open_device(device, True)
    return machine


def task_counts():
    return {
        int(k): len(list(v)) for k, v in itertools.groupby(sorted(read("prof").tasks["device"]))
    }


def assert_nothing_is_left(machine, thread_count):
    assert (machine.channels(), machine.callbacks()) == (0, 0)
    wait_until(lambda: threads() == thread_count)


def test_auto_never_picks_it(libraries):
    ctypes.CDLL(str(libraries / "libascend_hal.so"))
    ge_prof.init(ON)
    assert ge_prof.status().collector == "embedded"


def test_it_follows_the_devices_that_the_process_opens(libraries):
    machine, before = with_open_devices(libraries, 0), threads()
    begin()
    assert (ge_prof.status().collector, ge_prof.enabled()) == ("direct", True)
    assert machine.switches(0) & (L0 | REPORT_LOADED) == L0 | REPORT_LOADED
    assert (machine.switches(1), machine.channels(), threads() - before) == (0, 2, 2)
    ge_prof.report_model_load(1, "det")
    for count in (5, 6):
        machine.open_device(1, True)
        machine.run_tasks(1, count, True)
        machine.open_device(1, False)
        assert machine.channels() == 2
    machine.run_tasks(0, 3, True)
    began = time.time_ns()
    ge_prof.deinit()
    assert_nothing_is_left(machine, before)
    assert task_counts() == {0: 3, 1: 11}
    tasks = read("prof").tasks
    assert set(tasks["duration_ns"]) == {TASK_NS}
    assert abs(tasks["start_ns"][0] - began) < 60 * 10**9
    assert loads("name") == [("det",)]
    (cores,) = json.loads((captures()[0] / "device_1/info.json.1").read_text())["DeviceInfo"]
    assert (cores["aic_frequency"], cores["ai_core_num"], cores["aiv_num"]) == ("1800", 20, 40)


@pytest.mark.parametrize(
    ("keys", "on", "off", "channels"),
    [
        ({"task_time": "off", "ascendcl": "off", "hccl": "off"}, RUNTIME_API, L0 | ACL_API, 0),
        ({"runtime_api": "off"}, L0 | ACL_API, RUNTIME_API, 2),
    ],
)
def test_the_kinds_follow_from_the_config(libraries, keys, on, off, channels):
    machine = with_open_devices(libraries, 0)
    begin(**{"runtime_api": "on", "msproftx": "off"} | keys)
    assert (machine.switches(0) & (on | off), machine.channels()) == (on, channels)


def test_two_devices_with_different_kinds_start_and_stop_apart(libraries):
    machine = Machine(libraries)
    begin()
    direct.start(0, "kernel", "marker")
    direct.start(1, "runtime_api")
    direct.start(1, "communication")
    assert [machine.switches(d) & (L0 | RUNTIME_API) for d in (0, 1)] == [L0, L0 | RUNTIME_API]
    machine.run_tasks(0, 4, True)
    direct.stop(0, "kernel")
    assert machine.switches(1) & L0
    assert [machine.is_running(0, channel) for channel in (TASK_LOG, SCHEDULER)] == [False, True]
    machine.run_tasks(1, 7, True)
    direct.start(1, "kernel")
    direct.stop(1, "communication")
    assert (machine.switches(0) & L0, machine.switches(1) & L0, machine.channels()) == (0, L0, 3)
    direct.stop(1)
    assert (machine.switches(1) & ~REPORT_LOADED, machine.channels()) == (0, 1)
    ge_prof.deinit()
    assert task_counts() == {0: 4, 1: 7}


def test_flush_takes_what_no_poll_has_announced(libraries):
    machine = with_open_devices(libraries, 0, late_bytes=0)
    machine.fail(b"prof_channel_poll", -1)
    begin()
    machine.run_tasks(0, 9, True)
    direct.flush(0, "kernel")
    machine.fail(b"prof_channel_read", -1)
    ge_prof.deinit()
    assert task_counts() == {0: 9}


def test_a_failure_at_any_call_leaves_nothing_and_can_be_tried_again(libraries):
    machine, before, failed = with_open_devices(libraries, 0, 1), threads(), set()
    files = descriptors()
    for nth in itertools.count(1):
        machine.fail_nth(nth)
        kept = captures()
        try:
            begin()
        except ge_prof.CollectorError:
            assert captures() == kept
            assert_nothing_is_left(machine, before)
            begin()
        assert machine.channels() == 4
        ge_prof.deinit()
        assert_nothing_is_left(machine, before)
        if not machine.failed():
            break
        failed.add(machine.failed().decode())
    assert descriptors() == files
    assert failed >= {"drvGetDevIDs", "prof_drv_start", "prof_stop", "halProfDataFlush"}
    assert failed >= {"profSetProfCommand", "MsprofRegisterProfileCallback"}


def test_a_stop_tries_everything_and_reports_its_first_error(libraries):
    machine = with_open_devices(libraries, 0)
    begin()
    machine.run_tasks(0, 3, True)
    machine.fail_nth(1)
    machine.fail(b"halProfDataFlush", -2)
    with pytest.raises(ge_prof.CollectorError, match="refused the STOP command for device 0"):
        direct.stop(0)
    assert machine.channels() == 0
    ge_prof.deinit()
    assert task_counts() == {0: 3}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ("machine.describe(online=1)", "device 1 is offline"),
        ("machine.describe(chip=4)", "unsupported chip type 4"),
        ("machine.fail(b'prof_drv_start', 16)", "channel 50 of device 1 did not start"),
        ("machine.command(1)", "already open in CANN's collector"),
    ],
)
def test_each_refusal_names_its_cause(libraries, spoil, cause):
    machine, before = with_open_devices(libraries, 1), threads()
    eval(spoil)
    with pytest.raises(ge_prof.CollectorError, match=cause):
        begin()
    assert_nothing_is_left(machine, before)
    assert captures() == []


def test_a_missing_driver_is_named():
    with pytest.raises(ge_prof.CollectorError, match=r"libascend_hal\.so.*install the Ascend"):
        begin()
    with pytest.raises(ge_prof.CollectorError, match="no capture open"):
        direct.start(0, "kernel")
    with pytest.raises(ValueError, match="'kernal' is not a kind"):
        direct.start(0, "kernal")


def test_a_device_that_fails_later_is_a_warning(libraries):
    machine, warnings = with_open_devices(libraries, 0, online=1), logged()
    begin()
    machine.open_device(1, True)
    assert ge_prof.status().recording
    assert any("device 1 is offline" in warning for warning in warnings)


def test_a_device_that_failed_is_not_tried_at_every_set_device(libraries):
    machine = Machine(libraries)
    begin()
    machine.fail(b"prof_drv_start", 16)
    for _ in range(5):
        machine.open_device(0, True)
    assert machine.starts() == 1


@pytest.mark.parametrize("opened_first", [True, False])
def test_on_a_busy_device_the_host_is_recorded_and_the_channels_are_tried_once(
    libraries, opened_first
):
    machine, warnings = with_open_devices(libraries, *[0] * opened_first), logged()
    machine.occupy(0)
    begin()
    for _ in range(5):
        machine.open_device(0, True)
        ge_prof.set_device(0)
        ge_prof.mark("request")
    status = ge_prof.status()
    assert (status.recording, ge_prof.enabled(), machine.starts()) == (True, False, 1)
    assert machine.switches(0) & (ACL_API | RUNTIME_API) == ACL_API | RUNTIME_API
    assert "task times are missing" in status.reason
    assert len(warnings) == 1
    with pytest.raises(ge_prof.CollectorError, match="channel 50 of device 0 is busy"):
        direct.start(0, "kernel")
    ge_prof.deinit()
    assert counts() == {"request": 5}


@pytest.mark.parametrize("code", [13, 30, -8])
def test_each_of_the_drivers_codes_for_busy_leaves_the_host_recorded(libraries, code):
    with_open_devices(libraries, 0).fail(b"prof_drv_start", code)
    begin()
    assert ge_prof.status().recording
    assert f"is busy (error {code})" in ge_prof.status().reason


def test_stops_under_traffic_lose_nothing(libraries):
    machine, fed = with_open_devices(libraries, 0), []

    def traffic():
        while machine.feed(0, TASK_LOG, bytes(64), 64):
            fed.append(64)

    for _ in range(5):
        begin()
        (thread := threading.Thread(target=traffic)).start()
        enough = len(fed) + 100
        wait_until(lambda: len(fed) > enough)  # noqa: B023
        ge_prof.deinit()
        thread.join()
    stored = sum(p.stat().st_size for p in Path("prof").glob("*/device_0/data/stars_soc*[0-9]"))
    assert (machine.lost_bytes(), stored, ge_prof.status().dropped) == (0, sum(fed), 0)


def test_a_request_that_sets_an_open_device_does_not_wait_for_a_stop(libraries):
    machine = with_open_devices(libraries, 0)
    ge_prof.set_device(0)
    begin()
    machine.run_tasks(0, 3, True)
    machine.fail(b"prof_channel_read", -1)  # so each channel's stop waits out its second
    (stop := threading.Thread(target=ge_prof.stop)).start()
    wait_until(lambda: not machine.switches(0))
    machine.open_device(0, True)
    ge_prof.set_device(0)
    assert machine.channels() > 0
    stop.join()
    assert "may be missing" in ge_prof.status().reason


@pytest.mark.parametrize("libraries", ["9.0", "9.1"], indirect=True)
@pytest.mark.parametrize("order", ["begin init", "init begin", "announce begin init"])
def test_it_gives_way_to_acl_inits_capture_before_cann_needs_the_channels(libraries, order):
    machine, warnings = Machine(libraries), logged()
    steps = {"begin": begin, "init": lambda: machine.acl_init(True)}
    for step in order.split():
        steps.get(step, lambda: ge_prof.set_device(0))()
    machine.open_device(0, True)
    assert (machine.cann_channels(), machine.cann_buffers(), machine.callbacks()) == (2, 1, 0)
    assert not ge_prof.status().recording
    assert any("withdrawn" in warning for warning in warnings)
    assert len(captures()) == ("announce" in order)


@pytest.mark.isolated(env={"PYTHONPATH": LOADERS})
def test_a_hooked_acl_init_takes_back_the_channels_of_a_device_that_was_open(libraries):
    machine = with_open_devices(libraries, 0)
    ge_prof.instrument()
    begin()
    import acl

    Path("acl.json").write_text(json.dumps(ON))
    assert (acl.init("acl.json"), acl.rt.set_device(0)) == (0, 0)
    assert (machine.cann_channels(), machine.callbacks()) == (2, 0)


@pytest.mark.parametrize("libraries", ["9.0", "9.1"], indirect=True)
def test_it_records_after_a_bare_acl_init_and_leaves_cann_no_buffers(libraries):
    machine = Machine(libraries)
    begin()
    machine.acl_init(False)
    machine.open_device(0, True)
    machine.run_tasks(0, 3, True)
    ge_prof.deinit()
    assert (task_counts(), machine.cann_buffers()) == ({0: 3}, 0)


@pytest.mark.parametrize("libraries", ["8.1", "8.5"], indirect=True)
def test_before_cann_9_it_is_refused_with_the_remedy_and_takes_no_callback(libraries):
    machine, message = with_open_devices(libraries, 0), r'needs CANN 9\.0.*"collector" to "cann"'
    before = threads()
    with pytest.raises(ge_prof.CollectorError, match=message):
        begin()
    assert_nothing_is_left(machine, before)
    Path("acl.json").write_text(json.dumps(ON | {"ge_prof": {"collector": "direct"}}))
    env = isolation.environment({"LD_LIBRARY_PATH": libraries})
    command = [sys.executable, "-m", "ge_prof", "check", "acl.json"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(message, done.stdout)


def test_loaded_models_are_reported_again_when_the_level_rises(libraries):
    machine = Machine(libraries)
    begin()
    direct.start(0, "runtime_api")
    direct.start(0, "kernel")
    assert machine.first_switches() & (L0 | REPORT_LOADED) == L0 | REPORT_LOADED


def test_a_stopped_device_stays_so_until_it_is_opened_anew(libraries):
    machine = with_open_devices(libraries, 0)
    begin()
    direct.stop(0)
    ge_prof.set_device(0)
    assert machine.channels() == 0
    machine.open_device(0, False)
    machine.open_device(0, True)
    assert machine.channels() == 2


def test_anothers_stop_is_a_warning(libraries):
    machine, warnings = with_open_devices(libraries, 0), logged()
    begin()
    machine.command(STOP)
    ge_prof.deinit()
    assert any("told the runtime to stop" in warning for warning in warnings)


@pytest.mark.parametrize("command", [INIT, START])
def test_it_withdraws_on_anothers_start_and_keeps_what_it_had(libraries, command):
    machine, before, warnings = with_open_devices(libraries, 0), threads(), logged()
    begin()
    machine.run_tasks(0, 3, True)
    machine.command(command)
    assert_nothing_is_left(machine, before)
    assert bool(machine.switches(0)) == (command == START)  # then a STOP would end theirs
    assert not ge_prof.status().recording
    assert any("withdrawn" in warning for warning in warnings)
    assert task_counts() == {0: 3}


def test_a_call_after_the_end_is_harmless_and_names_last(libraries):
    machine = with_open_devices(libraries, 0)
    begin()
    name = machine.hash(b"hcom_broadcast_")
    span = b"ZZ" + (5500).to_bytes(2, "little") + bytes(12) + bytes(ctypes.c_uint64(1)) * 2
    span += bytes(ctypes.c_uint64(name))
    late = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_char_p)(machine.callback(SPAN))
    ge_prof.stop()
    assert late(0, span) == 0
    ge_prof.start()
    machine.report(SPAN, 0, span, 40, 40)
    ge_prof.deinit()
    assert [(api["name"], api["count"]) for api in report()["apis"]] == [("hcom_broadcast_", 1)]


def test_a_record_that_never_ends_is_counted(libraries):
    machine = with_open_devices(libraries, 0)
    begin()
    machine.run_tasks(0, 2, True)
    machine.feed(0, TASK_LOG, bytes(10), 10)
    ge_prof.deinit()
    assert (task_counts(), ge_prof.status().dropped) == ({0: 2}, 1)


def run_and_exit(libraries):
    machine = with_open_devices(libraries, 0)
    begin()
    machine.run_tasks(0, 3, True)


def test_an_exit_with_no_deinit_keeps_the_devices_last_records(libraries):
    isolation.call(run_and_exit, (libraries,), cwd=Path.cwd(), fresh=True)
    assert task_counts() == {0: 3}


@pytest.mark.parametrize("host_khz", [0, 100_000])
def test_stream_markers_gain_device_time(libraries, host_khz):
    with_open_devices(libraries, 0, host_khz=host_khz)
    began = time.time_ns()
    begin()
    with ge_prof.range("outer", stream=STREAM + 7):
        ge_prof.mark("point", stream=STREAM + 8)
        ge_prof.mark("host")
    ge_prof.deinit()
    rows = {row["name"]: row for row in read("prof").markers}
    found = {text: (row["stream"], row["device_duration_ns"]) for text, row in rows.items()}
    assert found == {"outer": (7, 40_000), "point": (8, 0), "host": (None, None)}
    assert max(rows["outer"]["id"], rows["point"]["id"]) < 294_967_295  # for msprof's C++ path
    assert began - 10**6 < rows["outer"]["start_ns"] < time.time_ns()
    (outer,) = (marker for marker in report()["markers"] if marker["name"] == "outer")
    assert (outer["device_count"], outer["device_total_ns"]) == (1, 40_000)


@pytest.mark.parametrize("collector", ["direct", "embedded"])
def test_with_no_stream_marker_the_host_half_is_kept(libraries, collector):
    with_open_devices(libraries, 0).fail(b"aclrtProfTrace", 1)
    with ge_prof.profiling(ON, collector=collector), ge_prof.range("infer", stream=STREAM):
        ge_prof.mark("point", stream=STREAM)
    assert counts() == {"infer": 1, "point": 1}


def test_the_clocks_are_read_again_so_that_drift_is_corrected(libraries):
    machine = with_open_devices(libraries, 0)
    begin()
    machine.describe(device_ticks=machine.device_clock() + 50_000 * 300)  # it gains 300 ms
    wait_until(lambda: list(captures()[0].glob("device_0/data/ge_prof_anchors*")))
    machine.run_tasks(0, 1, True)
    ge_prof.deinit()
    assert report()["devices"][0]["clock_skew_ns"] == pytest.approx(-300e6, rel=0.2)

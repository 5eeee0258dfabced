"""What reaches CANN's collectors: the config, the devices and the model-load records."""

import os
import struct
import threading
from pathlib import Path

import pytest

import ge_prof
from standins.driver import FIRST_TICK

ON = {"profiler": {"switch": "on", "output": "prof"}}
both = pytest.mark.cann("full", "nano")


def profiler(**keys):
    return {"profiler": ON["profiler"] | keys}


def record(config=ON):
    ge_prof.init(config)
    ge_prof.set_device(0)


# ---- The config ----


@both
def test_the_collector_gets_the_profiler_object_alone_with_an_absolute_output(cann):
    record(ON | {"ge_prof": {"collector": "cann"}, "dump": {"dump_path": "x"}})
    assert [event.first for event in cann.events("MsprofInit")] == [1]
    assert cann.configs() == [{"switch": "on", "output": os.path.abspath("prof")}]


@both
def test_start_switches_on_and_has_a_default_output(cann):
    ge_prof.init({"profiler": {"switch": "off"}})
    ge_prof.start()
    assert cann.configs() == [{"switch": "on", "output": os.path.abspath("ge_prof_output")}]


@both
@pytest.mark.parametrize("written", ["task_time", "task_trace"])
def test_the_task_level_is_spelt_as_the_collector_spells_it(cann, written):
    record(profiler(**{written: "l0"}))
    (given,) = cann.configs()
    spelling = {"full": "task_time", "nano": "task_trace"}[cann.kind]
    assert {key: given[key] for key in given if key.startswith("task_")} == {spelling: "l0"}
    assert ge_prof.enabled()


@both
def test_unicode_escapes_reach_the_collector_as_raw_utf8(cann):
    Path("acl.json").write_text(r'{"profiler": {"switch": "on", "output": "\u6a21\u578b"}}')
    record("acl.json")
    assert "/模型".encode() in cann.events("MsprofInit")[0].data
    assert ge_prof.status().recording


def test_fulls_own_keys_are_passed_on_with_their_types(cann):
    keys = {"aic_metrics": "Memory", "storage_limit": "200MB", "dvpp_freq": 50}
    record(profiler(**keys))
    assert keys.items() <= cann.configs()[0].items()


@pytest.mark.cann("nano")
@pytest.mark.parametrize("keys", [{"output": [5]}, {"aic_metrics": 1}], ids=str)
def test_a_value_that_would_crash_nano_is_refused_first(cann, keys):
    with pytest.raises(ge_prof.Error, match=next(iter(keys))):
        ge_prof.init(profiler(**keys))
    assert cann.count("MsprofInit") == 0


@both
def test_a_boolean_switch_reaches_the_collector_as_text(cann):
    record(profiler(switch=True))
    assert cann.configs()[0]["switch"] == "on"


@both
def test_a_later_chdir_does_not_move_the_output(cann):
    output = Path("prof").absolute()
    ge_prof.init(profiler(switch="off"))
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    ge_prof.start()
    assert Path(cann.folders()[0]).parent == output


def test_the_status_gives_fulls_own_folder(cann):
    record()
    assert [os.fspath(ge_prof.status().output)] == cann.folders()


# ---- Devices ----


@both
def test_a_device_opened_before_init_is_announced_after_it(cann):
    cann.load()
    ge_prof.set_device(1)
    assert ge_prof.init(ON).recording
    calls = cann.events("MsprofInit", "device opened")
    assert [call.what for call in calls] == ["MsprofInit", "device opened"]
    assert (calls[1].first, calls[1].second) == (0, 1)


@both
def test_each_capture_announces_the_open_devices_but_nano_only_one(cann):
    record()
    ge_prof.set_device(0)
    ge_prof.set_device(1)
    ge_prof.stop()
    first = cann.devices()
    ge_prof.start()
    second = cann.devices()[len(first) :]
    if cann.kind == "full":
        assert (set(first), sorted(second)) == ({0, 1}, [0, 1])
    else:
        assert (first, len(second)) == ([0], 1)
    assert ge_prof.status().recording


@pytest.mark.cann("8.1", "8.5", "9.1", env={"ASCEND_RT_VISIBLE_DEVICES": "5,3"})
def test_devices_are_announced_by_the_drivers_ids(cann):
    if hasattr(cann.load_runtime(), "aclrtGetLogicDevIdByUserDevId"):
        os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "7,6"  # too late for the runtime to see
    ge_prof.set_device(0)
    ge_prof.init(ON)
    ge_prof.set_device(1)
    assert cann.devices() == [5, 3]
    ge_prof.stop()
    ge_prof.start()
    assert sorted(cann.devices()[2:]) == [3, 5]


def test_a_device_that_the_collector_refuses_is_a_reason_not_an_exception(cann):
    ge_prof.init(ON)
    ge_prof.set_device(9)
    assert not ge_prof.status().recording
    assert "9" in ge_prof.status().reason
    ge_prof.set_device(0)
    assert ge_prof.status().recording


# ---- Records ----


@both
def test_a_load_is_the_256_byte_record_with_the_collectors_hash_and_clock(cann):
    record()
    before = cann.load().MsprofSysCycleTime()
    ge_prof.report_model_load(7, "resnet50")
    after = cann.load().MsprofSysCycleTime()
    (event,) = cann.events("additional")
    *head, stamp, model_id, spare, name, rest = struct.unpack("<HHIIIQIIQ216s", event.data)
    assert event.first == 0, "the analyser reads only the unaging file"
    assert head == [0x5A5A, 15000, 8, threading.get_native_id(), 16]
    assert FIRST_TICK < before <= stamp <= after
    assert (model_id, spare, rest) == (7, 0, bytes(216))
    assert name == {"full": 0x69F4943A0AC05684, "nano": 0x69FDFCBF0AC05684}[cann.kind]


@both
def test_cann_gets_no_spans_because_the_runtime_reports_its_own(cann):
    record()
    with ge_prof.model_load("中文模型_v1.om") as load:
        load.model_id = 3
    assert cann.loads() == [(3, "中文模型_v1")]
    assert cann.events("api", "event") == []


@both
def test_a_failed_load_is_not_reported(cann):
    record()
    with ge_prof.model_load("det.om") as load:
        load.model_id, load.code = 0, 145000
    assert cann.loads() == []


@both
def test_without_task_time_no_load_is_reported(cann):
    record(profiler(task_time="off"))
    ge_prof.report_model_load(1, "det")
    assert (ge_prof.status().recording, ge_prof.enabled()) == (True, False)
    assert cann.loads() == []


@both
def test_models_loaded_before_start_are_reported_at_start(cann):
    ge_prof.report_model_load(1, "before init")
    ge_prof.init(ON)
    ge_prof.report_model_load(2, "before start")
    ge_prof.set_device(0)
    ge_prof.report_model_load(3, "after start")
    assert cann.loads() == [(1, "before init"), (2, "before start"), (3, "after start")]


@both
def test_each_capture_names_each_loaded_model_once(cann):
    record()
    ge_prof.report_model_load(1, "kept")
    ge_prof.report_model_load(2, "unloaded")
    ge_prof.set_device(1)
    ge_prof.report_model_unload(2)
    ge_prof.stop()
    ge_prof.start()
    assert cann.loads(0) == [(1, "kept"), (2, "unloaded")]
    assert cann.loads(1) == [(1, "kept")]


@both
def test_a_load_that_spans_start_is_reported_once_with_its_id(cann):
    ge_prof.init(ON)
    with ge_prof.model_load(name="det") as load:
        ge_prof.set_device(0)
        load.model_id = 4
    assert cann.loads() == [(4, "det")]


@pytest.mark.cann("nano")
@pytest.mark.parametrize("when", ["before start", "while recording"])
def test_a_burst_of_loads_is_paced_for_nanos_ring(cann, when):
    models = [(number, f"model_{number}") for number in range(2000)]
    ge_prof.init(ON)
    if when == "while recording":
        ge_prof.set_device(0)
    for model in models:
        ge_prof.report_model_load(*model)
    ge_prof.set_device(0)
    assert cann.loads() == models


@both
def test_refused_records_are_counted_and_the_load_goes_on(cann):
    record()
    cann.turn(report_result=6)
    for number in range(3):
        ge_prof.report_model_load(number, "det")
    status = ge_prof.status()
    assert (status.dropped, len(ge_prof.models())) == (3, 3)
    assert status.reason


@pytest.mark.cann("nano")
def test_a_number_for_a_folder_reaches_nano_as_text(cann):
    record(profiler(output=5))
    assert cann.configs()[0]["output"].endswith("/5")

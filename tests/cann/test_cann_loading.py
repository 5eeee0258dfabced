"""Finding libprofapi.so, and what happens when it is absent, incomplete, inert or refuses."""

import logging.handlers
import os
from pathlib import Path

import pytest

import ge_prof
from standins.build import RELEASES
from standins.driver import is_loaded

ON = {"profiler": {"switch": "on", "output": "prof"}}
NEEDED = (
    "MsprofInit",
    "MsprofFinalize",
    "MsprofRegisterCallback",
    "MsprofNotifySetDevice",
    "MsprofReportAdditionalInfo",
    "MsprofGetHashId",
    "MsprofSysCycleTime",
)
both = pytest.mark.cann("full", "nano")


def collect_warnings():
    handler = logging.handlers.BufferingHandler(1000)
    handler.setLevel(logging.WARNING)
    logging.getLogger("ge_prof").addHandler(handler)
    return handler.buffer


def threads():
    return len(os.listdir("/proc/self/task"))


# ---- The search ----


def chosen_library(installed, imported, options):
    if imported:
        imported.load()
    status = ge_prof.init(ON, **options)
    return status.collector, [cann.home.name for cann in installed if is_loaded(cann.library)]


@pytest.fixture
def installed(standins, tmp_path):
    return [standins.cann(kind, tmp_path / "violations") for kind in ("full", "nano")]


def test_a_library_in_the_process_beats_the_loaders_path(isolated, installed):
    full, nano = installed
    found = isolated(chosen_library, installed, nano, {}, env=full.environment())
    assert found == ["cann-nano", ["nano"]]


def test_the_loaders_path_beats_ascend_home(isolated, installed):
    full, nano = installed
    env = full.environment() | {"ASCEND_HOME_PATH": nano.home}
    assert isolated(chosen_library, installed, None, {}, env=env) == ["cann", ["full"]]


def test_ascend_home_is_searched_last(isolated, installed):
    env = {"ASCEND_HOME_PATH": installed[0].home}
    found = isolated(chosen_library, installed, None, {"collector": "cann"}, env=env)
    assert found == ["cann", ["full"]]


def test_a_path_in_the_collector_option_beats_the_search(isolated, installed):
    full, nano = installed
    options = {"collector": str(nano.library)}
    found = isolated(chosen_library, installed, None, options, env=full.environment())
    assert found == ["cann-nano", ["nano"]]


def test_the_embedded_collector_can_be_chosen_beside_cann(cann):
    status = ge_prof.init(ON, collector="embedded")
    assert (status.collector, status.recording) == ("embedded", True)
    assert not is_loaded(cann.library)


def test_the_embedded_collector_does_not_pass_for_cann_when_that_loads_later(cann):
    ge_prof.init(ON, collector="embedded")
    cann.open_capture()
    assert cann.is_capturing()


@both
def test_the_callback_is_registered_under_an_id_that_does_not_silence_ge(cann):
    heard_by_ge = cann.listen(45)
    ge_prof.init(ON)
    ge_prof.set_device(0)
    ours = {event.first for event in cann.events("MsprofRegisterCallback")[1:]}
    assert ours == {45 if cann.kind == "full" else 46}
    assert ge_prof.enabled()
    assert len(heard_by_ge) == 2


@both
@pytest.mark.parametrize("config", [{}, {"profiler": {"switch": "off", "output": "prof"}}], ids=str)
def test_off_loads_no_library_starts_no_thread_and_makes_no_file(cann, config):
    before = threads()
    status = ge_prof.init(config)
    ge_prof.set_device(0)
    ge_prof.report_model_load(1, "det")
    assert (status.recording, status.collector) == (False, None)
    assert not is_loaded(cann.library)
    assert (cann.events(), threads(), os.listdir()) == ([], before, [])


@both
def test_off_only_registers_with_a_library_that_is_already_there(cann):
    cann.load()
    ge_prof.init({"profiler": {"switch": "off", "output": "prof"}})
    ge_prof.set_device(0)
    ge_prof.report_model_load(1, "det")
    ge_prof.deinit()
    assert {event.what for event in cann.events()} == {"MsprofRegisterCallback"}
    assert os.listdir() == []


# ---- Missing, incomplete and inert ----


@pytest.mark.isolated
def test_without_cann_the_embedded_collector_records_and_the_reason_says_why():
    status = ge_prof.init(ON)
    assert (status.collector, status.recording) == ("embedded", True)
    assert "libprofapi.so" in status.reason


@pytest.mark.isolated
@pytest.mark.parametrize(
    ("collector", "named"), [("cann", "libprofapi.so"), ("./absent/lib.so", "absent/lib.so")]
)
def test_a_library_that_was_asked_for_and_is_missing_is_an_error(collector, named):
    with pytest.raises(ge_prof.CollectorError, match=named):
        ge_prof.init(ON, collector=collector)
    assert os.listdir() == []


@pytest.mark.cann(*(f"full without {name}" for name in NEEDED))
def test_a_missing_symbol_is_named_and_nothing_is_left_behind(cann):
    with pytest.raises(ge_prof.CollectorError, match=cann.home.name.split("-")[-1] + r"\b(?!/)"):
        ge_prof.init(ON, collector="cann")
    assert not is_loaded(cann.library)
    assert (cann.events(), os.listdir()) == ([], [])


@pytest.mark.cann("7.0 without MsprofGetHashId")
def test_with_a_release_that_is_too_old_auto_records_the_host_and_says_why(cann):
    status = ge_prof.init(ON)
    assert (status.collector, status.recording) == ("embedded", True)
    assert "lacks MsprofGetHashId" in status.reason
    assert "too old" in status.reason


@pytest.mark.cann(*RELEASES)
def test_task_time_is_left_out_where_it_is_refused_with_a_warning(cann):
    refuses = cann.home.name in ("8.5", "9.1-without-task_time")
    warnings = collect_warnings()
    cann.acl_init()
    ge_prof.init({"profiler": ON["profiler"] | {"task_time": "l0", "hccl": "on"}})
    ge_prof.set_device(0)
    ge_prof.report_model_load(1, "det")
    assert (ge_prof.status().collector, ge_prof.status().owner) == ("cann", "self")
    assert cann.loads() == [(1, "det")]
    given = cann.configs()[-1]
    assert (given.get("task_time"), given["hccl"]) == (None if refuses else "l0", "on")
    ge_prof.stop()
    assert ("level is L1" in (ge_prof.start().reason or "")) == refuses
    assert ["level is L1" in warning.getMessage() for warning in warnings] == [True] * refuses


@pytest.mark.cann("8.5")
def test_a_refusal_with_another_cause_does_not_blame_task_time(cann):
    warnings = collect_warnings()
    with pytest.raises(ge_prof.CollectorError, match='may not know "colour"'):
        ge_prof.init({"profiler": ON["profiler"] | {"task_time": "l0", "colour": "red"}})
    assert warnings == []


@pytest.mark.cann("full without libprofimpl.so", "9.0 without libprofimpl.so")
def test_an_inert_library_is_one_warning_and_a_reason(cann):
    warnings = collect_warnings()
    ge_prof.init(ON)
    assert len(warnings) == hasattr(cann.load(), "MsprofGetPath")
    ge_prof.set_device(0)
    assert ["libprofimpl.so" in warning.getMessage() for warning in warnings] == [True]
    ge_prof.report_model_load(1, "det")
    status = ge_prof.status()
    assert not status.recording
    assert "libprofimpl.so" in status.reason
    assert len(warnings) == 1


# ---- A failing init ----


@both
def test_a_failed_init_leaves_nothing_behind(cann):
    cann.turn(init_result=5 if cann.kind == "full" else -1)
    descriptors = os.listdir("/proc/self/fd")
    with pytest.raises(ge_prof.CollectorError, match="MsprofInit"):
        ge_prof.init({"profiler": {"switch": "on", "output": "made/for/it"}}, collector="cann")
    status = ge_prof.status()
    assert (status.recording, status.collector, status.owner) == (False, None, None)
    assert not is_loaded(cann.library)
    assert cann.count("memory freed") == cann.count("memory taken")
    assert (os.listdir(), os.listdir("/proc/self/fd")) == ([], descriptors)
    ge_prof.set_device(0)
    assert cann.devices() == []


@both
def test_a_failed_init_can_be_tried_again(cann):
    with pytest.raises(ge_prof.Error):
        ge_prof.init({"profiler": ON["profiler"] | {"colour": "red"}}, collector="cann")
    ge_prof.init(ON)
    ge_prof.set_device(0)
    ge_prof.report_model_load(1, "det")
    assert ge_prof.status().owner == "self"
    assert cann.loads() == [(1, "det")]
    ge_prof.deinit()
    assert not cann.is_capturing()


def test_a_failed_init_keeps_a_library_and_a_folder_that_were_there_before(cann):
    cann.load()
    os.mkdir("prof")
    cann.turn(init_result=5)
    with pytest.raises(ge_prof.CollectorError):
        ge_prof.init(ON, collector="cann")
    assert is_loaded(cann.library)
    assert os.listdir("prof") == []


@both
def test_an_unusable_output_is_refused_before_cann_can_fall_back_silently(cann):
    Path("file").touch()
    with pytest.raises(ge_prof.ConfigError, match="file/prof"):
        ge_prof.init({"profiler": {"switch": "on", "output": "file/prof"}})
    assert cann.count("MsprofInit") == 0


@pytest.mark.cann("8.5", "9.1")
def test_a_second_capture_with_canns_run_log_off_is_warned_of(cann):
    cann.turn(run_log_off=True)
    assert "run log" not in ge_prof.init(ON).reason
    ge_prof.stop()
    assert "ASCEND_GLOBAL_EVENT_ENABLE=1" in ge_prof.start().reason

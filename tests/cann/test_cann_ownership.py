"""ge_prof finalizes the captures that it opened, joins the others and leaves them running."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

import ge_prof
from ge_prof.analysis._store.journal import read_journals
from ge_prof.analysis._store.memo import Memo
from helpers import OFF, ON, captures
from standins.build import CC, RELEASES
from standins.driver import L0, START, command

pytestmark = pytest.mark.cann(*RELEASES)
every = pytest.mark.cann(*RELEASES, "nano")


# ---- Our own captures ----


@every
def test_every_capture_of_ours_records_and_is_finalized(cann):
    ge_prof.report_model_load(1, "det")
    ge_prof.set_device(0)
    for capture in range(3):
        assert ge_prof.init(ON).owner == "self"
        assert cann.loads(capture) == [(1, "det")]
        ge_prof.deinit()
        assert not cann.is_capturing()
        assert ge_prof.status().owner is None


@every
def test_repeated_inits_and_starts_need_one_deinit(cann):
    ge_prof.init(ON)
    ge_prof.init(ON)
    ge_prof.start()
    ge_prof.set_device(0)
    ge_prof.deinit()
    assert len(cann.folders()) == 1
    assert not cann.is_capturing()


@every
def test_repeated_stops_finalize_once(cann):
    ge_prof.init(ON)
    ge_prof.stop()
    ge_prof.stop()
    ge_prof.deinit()
    assert cann.count("MsprofFinalize") == 1


@pytest.mark.parametrize("profiler", [None, {"switch": "off"}], ids=["bare", "switched off"])
def test_a_capture_opened_after_an_acl_init_that_opened_none_is_ours(cann, profiler):
    cann.acl_init(profiler)
    assert ge_prof.init(ON).owner == "self"
    cann.set_device(0)
    assert (ge_prof.status().recording, ge_prof.status().owner) == (True, "self")
    ge_prof.deinit()
    assert not cann.is_capturing()


def test_a_capture_opened_after_anothers_has_ended_is_ours(cann):
    cann.open_capture()
    cann.finalize()
    assert ge_prof.init(ON).owner == "self"
    ge_prof.deinit()
    assert not cann.is_capturing()


@every
def test_ownership_ends_at_anyones_finalize(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    cann.finalize()
    assert (ge_prof.status().recording, ge_prof.status().owner) == (False, None)
    cann.open_capture()
    ge_prof.deinit()
    assert cann.is_capturing()
    cann.finalize()


def test_start_after_our_stop_does_not_claim_a_capture_opened_in_between(cann):
    ge_prof.init(ON)
    ge_prof.stop()
    cann.open_capture()
    ge_prof.start()
    assert ge_prof.status().owner == "other"
    ge_prof.deinit()
    assert cann.is_capturing()


def test_each_capture_of_ours_is_named_among_other_processes_folders(cann):
    cann.acl_init()
    ge_prof.set_device(0)
    for name in ("29990101000000000_00000001AAAAAAAA", "29990101000000000_AAAAAAAAAAAAAAAA"):
        os.makedirs(f"prof/PROF_000001_{name}/host")
        Path(f"prof/PROF_000001_{name}/host/info.json").write_text(f'{{"pid":"{os.getpid()}0"}}')
    os.mkdir(f"prof/PROF_000002_20010101000000000_{os.getpid():08}EMBEDDED")
    ge_prof.init(OFF)
    named = [(ge_prof.start().output, ge_prof.stop().output) for _ in range(3)]
    assert named == [(folder, folder) for folder in cann.folders()]


def test_a_capture_that_the_runtime_alone_started_is_named_at_its_stop(cann):
    cann.acl_init()
    ge_prof.init(ON)
    cann.set_device(0)
    assert [ge_prof.stop().output] == cann.folders()
    assert read_journals(Path("prof").glob("*.jsonl"), Memo(), [])[0].folders == {
        captures()[0].name
    }


# ---- Another party's ----


def test_a_capture_that_opens_after_our_stop_is_not_ours_even_before_it_starts(cann):
    ge_prof.init(ON)
    ge_prof.stop()
    cann.acl_init({"switch": "on", "output": "theirs"})
    ge_prof.set_device(0)
    assert ge_prof.start().owner == "other"
    ge_prof.deinit()
    assert cann.is_capturing()


def test_anothers_capture_is_joined_and_left_running(cann):
    cann.open_capture()
    ge_prof.init(ON)
    cann.finish_replays()
    ge_prof.report_model_load(1, "det")
    assert (ge_prof.status().recording, ge_prof.status().owner) == (True, "other")
    ge_prof.stop()
    assert ge_prof.status().recording
    assert ge_prof.status().reason
    ge_prof.deinit()
    assert cann.loads() == [(1, "det")]
    assert (cann.count("MsprofFinalize"), len(cann.folders())) == (0, 1)


@pytest.mark.cann("9.1")
def test_the_status_gives_the_folder_of_anothers_capture(cann):
    cann.open_capture()
    ge_prof.init(ON)
    cann.finish_replays()
    assert [os.fspath(ge_prof.status().output)] == cann.folders()


@every
def test_a_capture_that_acl_init_opened_is_not_ours_even_before_it_starts(cann):
    cann.acl_init({"switch": "on", "output": "theirs"})
    assert ge_prof.init(ON).owner != "self"
    cann.set_device(0)
    assert ge_prof.status().owner == "other"
    ge_prof.set_device(0)
    ge_prof.report_model_load(1, "det")
    ge_prof.deinit()
    assert cann.loads() == [(1, "det")]
    assert cann.is_capturing()
    cann.finalize()
    assert not cann.is_capturing(), "nano counts inits, so ours must not be left unmatched"


@pytest.mark.cann("nano")
def test_nanos_running_capture_gets_no_second_device_from_us(cann):
    ge_prof.set_device(0)
    cann.open_capture()
    status = ge_prof.init(ON)
    ge_prof.set_device(0)
    assert not status.recording, "nano replays nothing"
    assert status.reason
    ge_prof.deinit()
    assert (cann.devices(), cann.is_capturing()) == ([0], True)
    cann.finalize()


def test_models_loaded_before_a_late_start_arrives_are_reported_by_it(cann):
    cann.open_capture()
    cann.turn(hold_replay=True)
    status = ge_prof.init(ON)
    ge_prof.report_model_load(1, "det")
    assert not status.recording
    assert status.reason
    cann.finish_replays()
    assert ge_prof.enabled()
    assert cann.loads() == [(1, "det")]


def test_a_late_start_that_arrives_after_deinit_is_harmless(cann):
    cann.open_capture()
    cann.turn(hold_replay=True)
    ge_prof.init(ON)
    ge_prof.deinit()
    cann.finish_replays()
    ge_prof.report_model_load(1, "det")
    ge_prof.deinit()
    assert ge_prof.status().journal is None
    assert cann.is_capturing()


def test_a_start_after_deinit_is_harmless(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    ge_prof.deinit()
    cann.open_capture()
    ge_prof.report_model_load(1, "det")
    ge_prof.deinit()
    assert [model.name for model in ge_prof.models()] == ["det"]
    assert cann.is_capturing()


@every
def test_while_off_a_capture_that_another_opens_later_names_the_models(cann):
    cann.load()
    ge_prof.init({})
    ge_prof.report_model_load(1, "det")
    cann.open_capture()
    assert (ge_prof.status().recording, ge_prof.status().owner) == (True, "other")
    assert cann.loads() == [(1, "det")]
    cann.finalize()
    assert not ge_prof.status().recording


@every
def test_attach_never_opens_or_finalizes(cann):
    ge_prof.init(ON, attach=True)
    ge_prof.start()
    ge_prof.set_device(0)
    assert cann.count("MsprofInit") == 0
    cann.open_capture()
    ge_prof.report_model_load(1, "det")
    ge_prof.deinit()
    assert cann.loads() == [(1, "det")]
    assert cann.count("MsprofFinalize") == 0
    cann.finalize()


@pytest.fixture
def ge_dbg(tmp_path):
    library = tmp_path / "libge_dbg.so"
    compiler = [*CC, "-shared", "-fPIC", "-Wl,-soname,libge_dbg.so", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=b"int DbgInit(const char *path) { return !path; }", check=True)
    return library


@every
def test_beside_ges_own_module_we_only_listen(cann, ge_dbg):
    ctypes.CDLL(str(ge_dbg))
    ge_prof.init(ON)
    ge_prof.set_device(0)
    ge_prof.deinit()
    assert {event.what for event in cann.events()} == {"MsprofRegisterCallback"}


# ---- The msprof launcher's ----


@pytest.mark.cann(env={"PROFILER_SAMPLECONFIG": "{}"})
@pytest.mark.parametrize("config", [ON, {}], ids=["on", "no profiler key"])
def test_the_launchers_capture_is_joined_although_our_init_would_change_the_path(cann, config):
    cann.load()
    ge_prof.init(config)
    cann.set_device(0)
    ge_prof.report_model_load(1, "det")
    assert ge_prof.status().owner == "other"
    ge_prof.deinit()
    assert cann.loads() == [(1, "det")]
    assert cann.count("MsprofFinalize") == 0


@pytest.mark.parametrize(
    ("mode", "finalized"), [("dynamic", 0), ("delay_or_duration", 0), ("true", 1)]
)
def test_a_capture_that_msprof_times_is_not_ours(cann, mode, finalized):
    os.environ["PROFILING_MODE"] = mode
    assert (ge_prof.init(ON).owner == "self") == bool(finalized)
    ge_prof.set_device(0)
    ge_prof.deinit()
    assert cann.count("MsprofFinalize") == finalized


@pytest.mark.cann(env={"PROFILING_MODE": "delay_or_duration"})
def test_a_delayed_capture_records_from_its_start(cann):
    ge_prof.init(ON)
    cann.open_capture()
    assert not ge_prof.status().recording
    cann.send(command(START, L0, [0]))
    assert ge_prof.enabled()


@pytest.mark.cann("nano")
def test_on_nano_a_capture_that_starts_between_ours_is_joined(cann):
    ge_prof.set_device(0)
    ge_prof.init(ON)
    ge_prof.stop()
    cann.open_capture()
    assert ge_prof.start().owner == "other"
    ge_prof.stop()
    assert cann.is_capturing()
    cann.finalize()


@pytest.mark.cann("nano")
def test_on_nano_a_capture_that_another_also_holds_outlives_our_stop(cann):
    ge_prof.init(ON)
    cann.open_capture()
    ge_prof.set_device(0)
    assert "left running" in ge_prof.stop().reason
    assert ge_prof.start().owner == "other"
    assert cann.devices() == [0]
    cann.finalize()


@every
def test_a_listener_names_its_models_in_each_of_anothers_captures(cann):
    cann.load()
    ge_prof.init({})
    ge_prof.report_model_load(1, "det")
    for capture in range(2):
        cann.open_capture()
        cann.finalize()
        assert not ge_prof.status().recording
        assert cann.loads(capture) == [(1, "det")]

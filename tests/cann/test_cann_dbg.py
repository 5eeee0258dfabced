"""GE's names, called as GE's executor calls them: through dlopen, with no Python package."""

import _ctypes
import ctypes
import os
from pathlib import Path

import pytest

from standins.driver import CONTROL_SWITCH, L0, START, STOP, command

SUCCESS, FAILED = 0, 145000
ON = '{"profiler": {"switch": "on", "output": "prof"}}'
both = pytest.mark.cann("full", "nano")


@pytest.fixture(scope="session")
def library():
    import ge_prof  # here, so that the children hold the only reference to the library

    return os.fspath(ge_prof.library_path())


def load(library, config=ON):
    Path("acl.json").write_text(config)
    dbg = ctypes.CDLL(library)
    dbg.DbgGetprofEnable.restype = ctypes.c_bool
    dbg.ge_prof_error_message.restype = ctypes.c_char_p
    return dbg


def record(library):
    dbg = load(library)
    assert dbg.DbgProfInit(b"acl.json") == SUCCESS
    assert dbg.DbgNotifySetDevice(0, 0) == SUCCESS
    return dbg


@both
def test_the_executors_sequence_records_a_load(cann, library):
    dbg = record(library)
    assert dbg.DbgGetprofEnable()
    assert dbg.DbgProfReportDataProcess(7, b"resnet50") == SUCCESS
    assert dbg.DbgProfDeInit() == SUCCESS
    assert not dbg.DbgGetprofEnable()
    assert (cann.loads(), cann.is_capturing()) == ([(7, "resnet50")], False)


def test_every_call_succeeds_before_init(cann, library):
    dbg = load(library)
    assert dbg.DbgProfDeInit() == SUCCESS
    assert dbg.DbgNotifySetDevice(0, 0) == SUCCESS
    assert dbg.DbgProfReportDataProcess(1, b"det") == SUCCESS
    assert not dbg.DbgGetprofEnable()
    assert cann.events() == []


def test_a_null_name_fails_instead_of_crashing(cann, library):
    assert record(library).DbgProfReportDataProcess(1, None) == FAILED
    assert cann.loads() == []


def test_a_record_that_the_collector_refuses_fails(cann, library):
    dbg = record(library)
    cann.turn(report_result=6)
    assert dbg.DbgProfReportDataProcess(1, b"det") == FAILED


def test_a_device_that_the_collector_refuses_fails(cann, library):
    assert record(library).DbgNotifySetDevice(0, 9) == FAILED


def test_a_failing_init_fails(cann, library):
    cann.turn(init_result=5)
    dbg = load(library)
    assert dbg.DbgProfInit(b"acl.json") == FAILED
    assert b"MsprofInit" in dbg.ge_prof_error_message()


def test_a_missing_config_fails_and_is_named(cann, library):
    dbg = load(library)
    assert dbg.DbgProfInit(b"absent.json") == FAILED
    assert b"absent.json" in dbg.ge_prof_error_message()
    assert cann.events() == []


def test_a_malformed_config_fails_with_its_line(cann, library):
    dbg = load(library, '{\n  "profiler": {"switch" "on"}\n}')
    assert dbg.DbgProfInit(b"acl.json") == FAILED
    assert b"acl.json:2:" in dbg.ge_prof_error_message()
    assert cann.events() == []


@pytest.mark.cann(env={"ASCEND_RT_VISIBLE_DEVICES": "5,3"})
def test_the_drivers_id_is_not_translated_again(cann, library):
    cann.load_runtime()
    dbg = load(library)
    dbg.DbgProfInit(b"acl.json")
    dbg.DbgNotifySetDevice(0, 1)
    dbg.DbgProfDeInit()
    dbg.DbgProfInit(b"acl.json")
    assert cann.devices() == [1, 1]


def test_a_closed_device_is_not_announced_to_later_captures(cann, library):
    dbg = load(library)
    dbg.ge_prof_device_open(0)
    dbg.ge_prof_device_open(1)
    dbg.ge_prof_device_close(0)
    dbg.DbgProfInit(b"acl.json")
    assert cann.devices() == [1]


def test_the_control_function_takes_commands_as_the_collectors_own(cann, library):
    dbg = record(library)
    handle = dbg.MsprofCtrlHandleFunc
    assert handle(CONTROL_SWITCH, command(STOP, L0, [0]), 5424) == SUCCESS
    assert not dbg.DbgGetprofEnable()
    assert handle(CONTROL_SWITCH, None, 5424) != SUCCESS
    assert handle(CONTROL_SWITCH, command(START, L0, [0]), 283) != SUCCESS
    assert not dbg.DbgGetprofEnable()
    assert handle(CONTROL_SWITCH, command(START, L0, [0]), 5416) == SUCCESS
    assert dbg.DbgGetprofEnable()


@pytest.mark.isolated
def test_a_start_with_no_collector_does_not_crash_the_next_report(library):
    dbg = load(library)
    dbg.MsprofCtrlHandleFunc(CONTROL_SWITCH, command(START, L0, [0]), 5424)
    assert dbg.DbgProfReportDataProcess(1, b"det") == SUCCESS


def test_dlclose_leaves_no_dangling_callback(cann, library):
    cann.load()
    dbg = record(library)
    dbg.DbgProfDeInit()
    _ctypes.dlclose(dbg._handle)
    cann.open_capture()
    assert cann.is_capturing()  # the stand-in notes a violation for a callback that has gone

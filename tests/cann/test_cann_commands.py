"""The control callback follows each command's type, at any length that a release has used."""

import pytest

import ge_prof
from standins.driver import FINALIZE, INIT, L0, START, STOP, SUBSCRIBE, UNSUBSCRIBE, command

ON = {"profiler": {"switch": "on", "output": "prof"}}
both = pytest.mark.cann("full", "nano")


def state():
    """(recording, task time)"""
    return ge_prof.status().recording, ge_prof.enabled()


@both
def test_recording_waits_for_a_device_and_says_so(cann):
    status = ge_prof.init(ON)
    assert (status.collector, status.owner) == (cann.collector, "self")
    assert state() == (False, False)
    assert "device" in status.reason
    ge_prof.set_device(0)
    assert state() == (True, True)
    assert ge_prof.status().reason is None


@both
def test_stop_ends_recording_although_it_carries_the_task_time_bit(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    cann.send(command(STOP, L0, [0]))
    assert state() == (False, False)
    ge_prof.report_model_load(1, "late")
    assert cann.loads() == []


def test_a_second_devices_init_does_not_switch_off(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    cann.send(command(INIT, 0))
    assert state() == (True, True)
    ge_prof.set_device(1)
    assert state() == (True, True)
    assert cann.devices() == [0, 1]


def test_an_init_that_carries_the_bits_does_not_switch_on(cann):
    ge_prof.init(ON)
    cann.send(command(INIT, L0))
    assert state() == (False, False)


def test_recording_lasts_while_any_device_is_started(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    ge_prof.set_device(1)
    cann.send(command(STOP, L0, [0]))
    cann.send(command(STOP, L0, [0]))
    assert state() == (True, True)
    cann.send(command(STOP, L0, [1]))
    assert state() == (False, False)


def test_a_repeated_start_needs_only_one_stop(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    cann.send(command(START, L0, [0]))
    cann.send(command(STOP, L0, [0]))
    assert state() == (False, False)


def test_task_time_lasts_while_a_started_device_has_the_bit(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    cann.send(command(START, 0x1, [1]))
    assert state() == (True, True)
    cann.send(command(STOP, L0, [0]))
    assert state() == (True, False)


def test_one_command_may_name_several_devices(cann):
    ge_prof.init(ON)
    cann.send(command(START, L0, [2, 63]))
    cann.send(command(STOP, L0, [2]))
    assert state() == (True, True)
    cann.send(command(STOP, L0, [63]))
    assert state() == (False, False)


def test_finalize_ends_every_device_without_a_stop(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    ge_prof.set_device(1)
    cann.send(command(FINALIZE))
    assert state() == (False, False)


def test_other_commands_and_controls_change_nothing(cann):
    ge_prof.init(ON)
    for kind in (SUBSCRIBE, UNSUBSCRIBE, 99):
        cann.send(command(kind, L0, [0]))
    cann.send(command(START, L0, [0]), control=3)
    assert state() == (False, False)
    ge_prof.set_device(0)
    for kind in (SUBSCRIBE, UNSUBSCRIBE, 99):
        cann.send(command(kind, 0, [0]))
    cann.send(command(STOP, L0, [0]), control=3)
    assert state() == (True, True)


@pytest.mark.parametrize("length", [284, 288, 5416, 5424])
def test_commands_of_every_release_since_2021_are_followed(cann, length):
    ge_prof.init(ON)
    assert cann.send(command(START, L0, [0], length)) == 0
    assert state() == (True, True)
    assert cann.send(command(STOP, L0, [0], length)) == 0
    assert state() == (False, False)


@both
@pytest.mark.parametrize("length", [288, 5416])
def test_a_whole_capture_works_with_an_older_releases_commands(cann, length):
    cann.turn(command_length=length)
    ge_prof.init(ON)
    ge_prof.set_device(0)
    ge_prof.report_model_load(7, "resnet50")
    ge_prof.deinit()
    assert cann.loads() == [(7, "resnet50")]
    assert state() == (False, False)


def test_null_and_short_commands_are_refused_unread(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    assert cann.send(None, length=5424) != 0
    for length in (1, 8, 272, 283):
        assert cann.send(command(STOP, L0, [0], length)) != 0
    assert state() == (True, True)


def test_a_device_count_beyond_the_list_is_not_read_past_the_command(cann):
    ge_prof.init(ON)
    start = bytearray(command(START, L0, [0], length=288))
    start[16:20] = b"\xff" * 4
    cann.send(bytes(start))
    cann.send(command(FINALIZE))
    assert state() == (False, False)

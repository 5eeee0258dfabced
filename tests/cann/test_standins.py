"""The stand-ins act as CANN 9.1 was seen to, and notice what it would not bear."""

import ctypes
import platform
import signal

import pytest

from isolation import in_fork
from standins.driver import FINALIZE, INIT, START, STOP

ON = {"switch": "on", "output": "prof"}
FULL_START, FULL_STOP, NANO_START = 0xC0000000A4000947, 0xC000000024000947, 0x400000002C000947
both = pytest.mark.cann("full", "nano")


@both
def test_commands_come_in_the_vendors_order_with_its_switches(cann):
    start, stop = (FULL_START, FULL_STOP) if cann.kind == "full" else (NANO_START, NANO_START)
    heard = cann.listen(45)
    assert cann.acl_init(ON) == 0
    assert heard == []
    cann.set_device(0)
    cann.finalize()
    assert heard == [(INIT, 0), (START, start), (STOP, stop), (FINALIZE, 0)]


@both
def test_only_full_replays_to_a_late_callback(cann):
    cann.open_capture()
    heard = cann.listen(45)
    cann.finish_replays()
    assert heard == ([(INIT, FULL_START), (START, FULL_START)] if cann.kind == "full" else [])
    cann.finalize()


@both
def test_only_nano_counts_inits(cann):
    cann.acl_init(ON)
    cann.acl_init({"garbage": "ignored"})
    cann.finalize()
    assert cann.is_capturing() == (cann.kind == "nano")
    cann.finalize()
    assert not cann.is_capturing()


@both
def test_hashes_equal_the_vendors(cann):
    vectors = {
        "": (2**64 - 1, 2**64 - 1),
        "abc": (0x00014A26001998F2, 0x00014A26001998F2),
        "yolov5s_bs1.om": (0x049CA160DB8A6940, 0x94FDEFEFDB8A6940),
        "a" * 1000: (0x8E1F8FB86C8B5D90, 0xAFBFBFBC6C8B5D90),
    }
    if platform.machine() == "x86_64":
        vectors["模型"] = (0xDC5D2DB95F179967, 0xFFFFFFB95F179967)
    cann.open_capture()
    for text, expected in vectors.items():
        data = text.encode()
        assert cann.load().MsprofGetHashId(data, len(data)) == expected[cann.kind == "nano"]
    cann.finalize()


@both
def test_unknown_keys_and_unicode_escapes_are_refused(cann):
    for text in (b'{"switch":"off","colour":"red"}', b'{"output":"\\u6a21"}', b"null"):
        assert cann.load().MsprofInit(1, text, len(text)) == (3 if cann.kind == "full" else -1)


def test_fulls_path_changes_only_when_a_capture_opens(cann):
    get_path = cann.load().MsprofGetPath
    get_path.restype = ctypes.c_char_p
    cann.acl_init()
    assert get_path() == b""
    cann.acl_init(ON)
    first = get_path()
    cann.acl_init(ON)
    cann.finalize()
    assert get_path() == first != b""
    cann.acl_init(ON)
    assert get_path() != first


def test_full_notices_an_early_clock_a_forked_child_and_its_hook_left_in_place(cann):
    signal.signal(signal.SIGINT, lambda *_: None)
    cann.load().MsprofSysCycleTime()
    cann.open_capture()
    in_fork(cann.finalize)
    signal.raise_signal(signal.SIGINT)
    early, forked, hooked = cann.take_violations()
    assert "before INIT" in early
    assert "forked child" in forked
    assert "SIGINT" in hooked


@pytest.mark.cann("nano")
def test_nano_notices_a_number_a_second_device_and_a_burst(cann):
    cann.acl_init({"output": 5})
    cann.set_device(0)
    cann.set_device(0)
    report = cann.load().MsprofReportAdditionalInfo
    while cann.count("violation") < 3:
        for _ in range(1000):
            report(0, bytes(256), 256)
    cann.finalize()
    number, device, burst = cann.take_violations()[:3]
    assert "not a string" in number
    assert "second" in device
    assert "512" in burst

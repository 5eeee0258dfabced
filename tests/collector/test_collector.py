"""The embedded collector as a libprofapi: its commands, its ids and its folders."""

import ctypes
import json
import os
import platform
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import collector
import ge_prof
from helpers import ON, captures, loads, stream, wait_until
from standins.build import CC

pytestmark = pytest.mark.isolated

# Gives every process the same pid and the same time.
CLONE = """
#include <time.h>
int getpid(void) { return 1; }
int clock_gettime(clockid_t id, struct timespec *now) { *now = (struct timespec){1e9}; return 0; }
"""


def test_commands_come_in_the_vendors_order_and_again_for_a_late_callback():
    library, heard = collector.load(), {"early": [], "late": []}

    def listener(name):
        def hear(control, data, length):
            command = ctypes.string_at(data, length)
            l0 = bool(struct.unpack_from("<Q", command)[0] & 0x800)
            heard[name].append((control, length, struct.unpack_from("<I", command, 280)[0], l0))
            return 0

        return collector.CALLBACK(hear)

    early, late = listener("early"), listener("late")
    assert library.MsprofRegisterCallback(45, None) == -1
    assert library.MsprofRegisterCallback(45, early) == library.MsprofRegisterCallback(45, early)
    assert collector.init(library) == library.MsprofRegisterCallback(45, late) == 0
    assert library.MsprofFinalize() == library.MsprofFinalize() == 0
    expected = [(1, 5424, 0, False), (1, 5424, 1, True), (1, 5424, 2, True), (1, 5424, 3, False)]
    assert heard == {"early": expected, "late": expected}


def test_ids_are_those_of_the_full_collector():
    library = collector.load()
    signed_char = platform.machine() == "x86_64"
    vectors = {
        "": 2**64 - 1,
        "abc": 0x00014A26001998F2,
        "resnet50": 0x69F4943A0AC05684,
        "模型": 0xDC5D2DB95F179967 if signed_char else 0x208457B993AA8567,
        "0123456789" * 500: 0x87046554C7F86C34,
    }
    assert {t: library.MsprofGetHashId(t.encode(), len(t.encode())) for t in vectors} == vectors


def test_each_record_goes_unchanged_to_the_file_of_its_kind():
    library = collector.load()
    known, odd = collector.span(20000, 0x30001), collector.span(20000, 0xC0001)
    compact, additional = collector.info(64, 5000, 802, b"c"), collector.info(256, 6000, 9, b"a")
    assert library.MsprofReportApi(1, known) == 6
    collector.init(library)
    library.MsprofRegTypeInfo(6000, 9, b"custom")
    assert library.MsprofReportApi(1, known) == library.MsprofReportEvent(0, known) == 0
    assert library.MsprofReportApi(1, odd) == library.MsprofReportCompactInfo(1, compact, 64) == 0
    assert library.MsprofReportAdditionalInfo(0, additional, 256) == 0
    assert library.MsprofReportAdditionalInfo(0, additional, 257) != 0
    assert library.MsprofReportApi(1, bytes(40)) != 0
    library.MsprofFinalize()
    (capture,) = captures()
    assert stream(capture, "aging.api_event.data") == known
    assert stream(capture, "unaging.api_event.data") == known
    assert stream(capture, "aging.ge_prof_spans.data") == odd
    assert stream(capture, "aging.compact.task_track") == compact
    assert stream(capture, "unaging.additional.custom") == additional
    assert b"\n6000_9:custom\n" in stream(capture, "unaging.additional.type_info_dic")
    assert json.loads((capture / "host/ge_prof.json").read_text())["refused"] == 2


def test_the_folder_has_every_key_that_the_vendors_analyser_wants():
    host = Path(ge_prof.init(ON).output, "host")
    ge_prof.deinit()
    assert re.fullmatch(r"PROF_\d{6}_\d{17}_\d{8}[A-Z]{8}", host.parent.name)
    texts = {
        n: (host / n).read_text() for n in ("info.json", "sample.json", "start_info", "end_info")
    }
    assert not any("\n" in text for text in texts.values())
    info, sample, start, end = map(json.loads, texts.values())
    assert (info["pid"], info["devices"], info["DeviceInfo"]) == (str(os.getpid()), "", [])
    assert (info["platform_version"], info["CPU"][0]["Frequency"]) == ("5", "")
    assert {"hostname", "memoryTotal", "netCard", "pid_name", "drvVersion"} <= info.keys()
    assert sample["devices"] == "64"
    assert {"llc_profiling", "ai_core_profiling_mode"} <= sample.keys()
    assert int(start["collectionTimeBegin"]) <= int(end["collectionTimeEnd"])
    assert int(start["clockMonotonicRaw"]) <= int(end["clockMonotonicRaw"])
    assert (host / "host_start.log").read_text().startswith("[Host]\nclock_monotonic_raw: ")


def test_the_load_record_lies_inside_its_span_and_is_written_before_the_capture_ends():
    capture = ge_prof.init(ON).output
    with ge_prof.model_load(name="resnet50") as load:
        load.model_id = 3
    record = wait_until(lambda: stream(capture, "unaging.additional.model_exeom"))
    span = wait_until(lambda: stream(capture, "unaging.api_event.data"))
    *head, thread, length, time, model, name = struct.unpack_from("<HHIIIQQQ", record)
    assert (head, length, model, name) == ([0x5A5A, 15000, 8], 16, 3, 0x69F4943A0AC05684)
    _, level, kind, span_thread, _, begin, end, item = struct.unpack("<HHIIIQQQ", span)
    assert (level, kind, span_thread, item) == (15000, 2, thread, 3)
    assert begin < time < end


def test_bad_settings_and_an_unusable_folder_are_refused():
    library = collector.load()
    assert library.MsprofInit(1, b"{", 1) == collector.init(library, task_time="l9") == 3
    assert collector.init(library, output="/proc/none") == 5
    assert collector.init(library, switch="off") == 0
    assert (os.listdir(), library.MsprofGetPath()) == ([], b"")


def test_two_writers_with_the_same_host_pid_and_clock_both_succeed():
    subprocess.run(
        [*CC, "-shared", "-fPIC", "-xc", "-", "-o", "clone.so"], input=CLONE.encode(), check=True
    )
    for name in ("first", "second"):
        code = f"import ge_prof; ge_prof.init({ON}); ge_prof.report_model_load(1, {name!r})"
        environment = os.environ | {"LD_PRELOAD": "./clone.so"}
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert len(captures()) == 2
    assert sorted(loads("name")) == [("first",), ("second",)]


def test_a_capture_that_the_host_opened_is_joined_and_left_running():
    library = collector.load()
    collector.init(library, output="theirs")
    assert ge_prof.init(ON).owner == "other"
    ge_prof.report_model_load(1, "det")
    assert "left running" in ge_prof.stop().reason
    ge_prof.deinit()
    assert library.MsprofReportApi(1, collector.span(10000, 5)) == 0
    library.MsprofFinalize()
    assert loads("name", folder="theirs") == [("det",)]


@pytest.mark.parametrize("suffix", ["", "_collector", "_direct"])
def test_the_libraries_need_only_libc_and_never_unload(suffix):
    path = os.path.join(os.path.dirname(ge_prof.library_path()), f"libge_prof{suffix}.so")
    dynamic = subprocess.check_output(["readelf", "-d", path], text=True)
    needed = re.findall(r"NEEDED.*\[(.*)\]", dynamic)
    assert all(name.startswith(("libc.so", "libdl.so", "libpthread.so", "ld-")) for name in needed)
    assert "NODELETE" in dynamic
    assert re.findall(r"SONAME.*\[(.*)\]", dynamic) == [os.path.basename(path)]

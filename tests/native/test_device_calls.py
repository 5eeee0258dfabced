"""The monitor sees a C program's waits, copies, memory, shapes and errors."""

import ctypes
import json
import subprocess
import sys
import threading
import time
from ctypes import byref, c_int32, c_int64, c_void_p
from functools import partial
from pathlib import Path

import pytest

import ge_prof
from ge_prof.cli._views.words import why
from helpers import OFF, report, wait_until
from isolation import environment
from linked import PRELOAD, Calls
from monitored import kept, metrics, served, slow
from standins import native

MONITORED = OFF | {"ge_prof": {"monitor": True}}
STREAM, OTHER_STREAM, EVENT = 4, 40, 50  # the stand-in launches only on the first


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Program(Calls):
    def __init__(self):
        super().__init__(MONITORED)
        self.model = self.load()
        self._module = ctypes.CDLL(ge_prof.library_path())
        self._module.ge_prof_request_begin.restype = ctypes.c_uint64

    def waits_take(self, seconds, code=0, kernel=None):
        self.library.standin_set_wait(int(seconds * 1e6), code, kernel)

    def launch(self, times=1):
        assert {self.aclmdlExecuteAsync(self.model, None, None, STREAM) for _ in range(times)} == {
            0
        }

    def request(self, name, *steps):
        request = self._module.ge_prof_request_begin(b"/infer", name.encode())
        for step in steps:
            step()
        self._module.ge_prof_request_end(ctypes.c_uint64(request), 0, None)

    def allocate(self, size, function="aclrtMalloc"):
        getattr(self, function)(byref(memory := c_void_p()), size, 0)
        return memory


def runs():
    return next((x for x in report()["served"] if x["name"] == "det"), {"count": 0})


def held():
    return metrics().get(("ge_prof_device_allocated_bytes", "0"))


def wait_in_each_way():
    acl, status = Program(), byref(c_int32())

    def through_event(finish):
        return lambda: (acl.aclrtRecordEvent(EVENT, STREAM), finish())

    def follow():
        acl.aclrtStreamWaitEvent(OTHER_STREAM, EVENT), acl.aclrtSynchronizeStream(OTHER_STREAM)

    endings = [
        lambda: acl.aclrtSynchronizeStream(STREAM),
        lambda: acl.aclrtSynchronizeStreamWithTimeout(STREAM, 9),
        acl.aclrtSynchronizeDevice,
        lambda: acl.aclrtStreamQuery(STREAM, status),
        through_event(lambda: acl.aclrtSynchronizeEvent(EVENT)),
        through_event(lambda: acl.aclrtQueryEventStatus(EVENT, status)),
        through_event(follow),
    ]
    runs(), acl.launch(), acl.aclrtSynchronizeStream(STREAM)
    for count, end in enumerate(endings, 1):
        acl.library.standin_set_done(0), acl.aclrtRecordEvent(EVENT, STREAM), acl.launch()
        acl.aclrtSynchronizeStream(OTHER_STREAM), acl.aclrtSynchronizeEvent(EVENT)
        acl.aclrtStreamQuery(STREAM, status)
        assert runs()["count"] == count
        acl.library.standin_set_done(1), end()
        assert (runs()["count"], runs()["asynchronous"]) == (count + 1, "to the wait")


def test_each_kind_of_wait_ends_the_launches_that_it_covers_and_no_others(hooked):
    hooked(wait_in_each_way)


def fault():
    acl = Program()
    acl.waits_take(0.02, 507011, b"te_add_1")
    acl.request("bad", acl.launch, lambda: acl.aclrtSynchronizeStream(STREAM))
    read = acl._program.aclGetRecentErrMsg
    read.restype = ctypes.c_char_p
    return read().decode(), read()


def test_a_fault_has_its_kernel_and_its_text_and_the_program_still_gets_that(hooked):
    text, again = hooked(fault)
    (error,) = (request := kept("bad"))["acl_errors"]
    assert (error["message"], again) == (text, None)
    assert (error["call"], error["name"]) == (
        "aclrtSynchronizeStream",
        "ACL_ERROR_RT_MODEL_EXECUTE",
    )
    assert error["cause"] == "the stream failed with 507011" and served()["det"] == (1, 1)
    assert request["result"] == "ok" and "in kernel te_add_1" in why(request)


def hang():
    acl = Program()
    acl.waits_take(600), acl.launch()
    threading.Thread(target=acl.aclrtSynchronizeStream, args=[STREAM], daemon=True).start()
    (hung,) = wait_until(slow)
    assert why(hung).startswith("in a wait for a stream that was running det for ")


def test_a_hang_in_a_wait_names_the_model_with_a_request_or_without(hooked):
    hooked(hang)
    assert served()["det"] == (1, 1)


def load_within_a_request():
    acl = Program()
    Path("big.om").write_bytes(b"IMOD weights")
    acl.request("swap", lambda: acl.load(before=[b"big.om"]))
    assert (acl.library.standin_waits(), held()) == (1, None)


def test_what_ge_asks_for_within_a_load_is_not_the_programs(hooked):
    hooked(load_within_a_request)
    assert "device" not in {part["kind"] for part in kept("swap")["parts"]}


def allocate_and_free():
    acl = Program()
    first, _, picture = acl.allocate(100), acl.allocate(20), acl.allocate(3, "acldvppMalloc")
    assert held() == 123
    acl.aclrtFree(first), acl.acldvppFree(picture), acl.allocate(2 * 10**9)
    assert held() == 20 and acl.aclrtResetDevice(0) == 0 and held() == 0


def test_memory_that_is_held_freed_refused_and_reset(hooked):
    hooked(allocate_and_free)
    assert why(slow()[0]).endswith("the device is out of memory) for 2.00 GB, with 20 B held")


def copy():
    acl, size = Program(), 8 * 10**6
    one, other = acl.allocate(size), acl.allocate(size)
    acl.request("copier", *[lambda: acl.aclrtMemcpy(one, size, other, size, 2)] * 9)


def test_copies_are_parts_with_their_bytes(hooked):
    hooked(copy)
    part = next(x for x in kept("copier")["parts"] if x["kind"] == "device")
    assert (part["name"], part["bytes"], part["count"]) == ("a copy to the host", 72 * 10**6, 9)


def set_shapes():
    acl, dims = Program(), (c_int64 * 145)(*[0] * 16, 3, 1, 7, 9)
    acl.library.aclmdlCreateDataset.restype = c_void_p
    dataset = c_void_p(acl.library.aclmdlCreateDataset())
    acl.library.aclmdlAddDatasetBuffer(dataset, acl.allocate(16))
    steps = [
        lambda: acl.aclmdlSetDynamicBatchSize(1, dataset, 0, 8),
        lambda: acl.aclmdlSetDynamicHWSize(1, dataset, 0, 48, 320),
        lambda: acl.aclmdlSetInputDynamicDims(1, dataset, 0, dims),
        lambda: [
            acl.aclmdlSetDatasetTensorDesc(dataset, (c_int64 * 3)(2, 4, 5 + n), n) for n in (0, 1)
        ],
    ]
    found = []
    for number, step in enumerate(steps):
        acl.request(
            str(number),
            step,
            lambda: acl.aclmdlExecute(acl.model, dataset, dataset),
            partial(time.sleep, 0.05 * number),
        )
        found += [x["shapes"] for x in kept(str(number))["parts"] if x["kind"] == "execution"]
    return found


def test_each_way_to_set_shapes(hooked):
    assert hooked(set_shapes) == ["batch 8", "48x320", "1x7x9", "4x5,4x6"]


def call_what_is_missing():
    acl = Program()
    assert not hasattr(acl.library, "aclrtSynchronizeStreamWithTimeout")
    assert acl.aclrtSynchronizeStreamWithTimeout(STREAM, 9) == 0
    assert acl.allocate(64, "aclrtMallocAlign32").value
    assert (acl.library.standin_waits(), held()) == (1, 64)


@pytest.mark.parametrize("acl", ["7.0"], indirect=True)
def test_a_hook_for_what_cann_lacks_gives_what_the_caller_would_have_used(hooked):
    hooked(call_what_is_missing)


BOTH = """
import acl, ctypes, ge_prof
acl.init(), acl.rt.set_device(0)
for code in 507011, 507035:
    ctypes.CDLL("libascendcl.so").standin_set_wait(0, code, None)
    with ge_prof.request("/infer", str(code)):
        acl.rt.synchronize_stream(4)
print(acl.get_recent_err_msg())
"""


def test_a_call_through_both_hooks_counts_once_and_keeps_its_own_text(acl, tmp_path):
    native.build_extension(acl.folder)
    (tmp_path / "acl.json").write_text(json.dumps(MONITORED))
    command = [
        sys.executable,
        "-m",
        "ge_prof",
        "run",
        "--config",
        PRELOAD["GE_PROF_CONFIG"],
        "--native",
        "--",
        sys.executable,
        "-c",
        BOTH,
    ]
    env = environment(acl.env | {"PYTHONPATH": acl.folder})
    text = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert text.count("507011") == text.count("507035") == 1
    assert [(x["call"], x["count"]) for x in report(tmp_path / "prof")["acl_errors"]] == [
        ("acl.rt.synchronize_stream", 1)
    ] * 2
    assert kept("507035", tmp_path / "prof")["acl_errors"][0]["cause"].endswith("with 507035")

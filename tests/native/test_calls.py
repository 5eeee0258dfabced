"""Each call that the preloaded library hooks, made as a linked program would make it."""

import ctypes
import errno
import json
import os
import subprocess
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

import pytest

import ge_prof
from helpers import OFF, ON, captures, executions, loads, logged, report
from isolation import environment, in_fork
from linked import EMBEDDED, PRELOAD, Calls
from monitored import served


def each_load_and_execution():
    acl = Calls()
    ids = [acl.load()]
    for form in ("WithMem", "WithQ"):
        ids += [acl.load(f"aclmdlLoadFromFile{form}", after=range(3, 7))]
        ids += [acl.load(f"aclmdlLoadFromMem{form}", acl.memory, range(4, 8))]
    ids += [acl.load("aclmdlLoadFromMem", acl.memory), acl.load("aclmdlLoadFromModel", (1, 2))]
    for name, more in {"": (), "Async": (4,), "V2": (4, 5), "AsyncV2": (4, 5)}.items():
        assert getattr(acl, f"aclmdlExecute{name}")(ids[0], None, None, *more) == 0
    assert (acl.aclmdlUnload(ids[1]), acl.aclmdlUnload(200)) == (0, 145003)
    assert [model.model_id for model in ge_prof.models()] == ids[:1] + ids[2:]
    size = acl.memory[1]
    assert [model.size for model in ge_prof.models()] == [size] * 5 + [None]
    assert (acl.aclFinalize(), ge_prof.models()) == (0, [])
    ge_prof.deinit()
    assert (executions(), len(loads("name"))) == ({"det": 4}, 7)


def test_each_load_and_execution_with_its_arguments(hooked):
    hooked(each_load_and_execution)


def bundles():
    acl = Calls()
    whole = acl.load("aclmdlBundleLoadFromFile")
    acl.load("aclmdlBundleGetModelId", (whole, 1))
    assert [model.name for model in ge_prof.models()] == ["det", "det[1]"]
    assert (acl.aclmdlBundleUnload(whole), ge_prof.models()) == (0, [])
    whole = acl.load("aclmdlBundleInitFromFile", (acl.path, 2, 3))
    for form, more in {"": (), "WithMem": range(3, 7), "WithConfig": (3,)}.items():
        member = acl.load(f"aclmdlBundleLoadModel{form}", (whole, 0, *more))
        assert (ge_prof.models()[1].name, ge_prof.models()[1].duration_ns > 0) == ("det[0]", True)
        assert (acl.aclmdlBundleUnloadModel(whole, member), len(ge_prof.models())) == (0, 1)
    acl.load("aclmdlBundleLoadFromMem", acl.memory)
    acl.load("aclmdlBundleInitFromMem", (*acl.memory, 3, 4))
    assert [model.size for model in ge_prof.models()] == [acl.memory[1]] * 3


def test_bundles_and_their_members(hooked):
    hooked(bundles)


def configs():
    acl = Calls()
    acl.library.aclmdlCreateConfigHandle.restype = c_void_p
    for kind in (1, 3) * 600:  # more than it can hold at once
        config = acl.library.aclmdlCreateConfigHandle()
        path = ctypes.create_string_buffer(acl.path)
        values = c_size_t(kind), c_void_p(ctypes.addressof(path)), c_char_p(acl.memory[0])
        for option, value in enumerate([*values, c_size_t(acl.memory[1])], 1):
            assert acl.aclmdlSetConfigOpt(config, option, byref(value), 8) == 0
        path.value = b"gone"
        model_id = acl.load("aclmdlLoadWithConfig", (config,))
        (model,) = ge_prof.models()
        assert (model.path, model.size) == (
            os.path.abspath("det.om") if kind == 1 else None,
            acl.memory[1],
        )
        assert (acl.aclmdlUnload(model_id), acl.aclmdlDestroyConfigHandle(config)) == (0, 0)


def test_a_load_with_a_config_has_its_file_or_its_bytes(hooked):
    hooked(configs)


def codes_and_errno():
    acl = Calls(starts=False)
    for name, args, code, after in [
        ("aclInit", [None], 0, errno.EPIPE),
        ("aclrtSetDevice", [9], 107001, errno.EPIPE),
        ("aclrtCreateContext", [None, 9], 107001, errno.EPIPE),
        ("aclrtSetDevice", [0], 0, errno.EPIPE),
        ("aclmdlLoadFromFile", [None, None], 145002, errno.EDOM),
        ("aclmdlLoadFromFile", [b"det.om", byref(c_uint32())], 0, errno.EDOM),
        ("aclmdlExecute", [1, None, None], 0, errno.EDOM),
        ("aclmdlExecute", [7, None, None], 145003, errno.EDOM),
        ("aclmdlUnload", [1], 0, errno.EDOM),
    ]:
        ctypes.set_errno(errno.EPIPE)
        assert (name, getattr(acl, name)(*args), ctypes.get_errno()) == (name, code, after)
    ge_prof.deinit()
    assert served() == {"det": (1, 0), "7": (1, 1)}
    opens = [(row["call"], row["device"], row["result"]) for row in report()["device_opens"]]
    assert opens == [
        ("set_device", 9, "failed"),
        ("create_context", 9, "failed"),
        ("set_device", 0, "ok"),
    ]


@pytest.mark.parametrize("acl", ["8.1", "9.1"], indirect=True)
def test_codes_and_errno_pass_through(hooked):
    hooked(codes_and_errno)


def missing_function():
    acl, messages = Calls(), logged()
    assert [acl.aclmdlExecuteAsyncV2(1, None, None, 4, 5) for _ in range(2)] == [200001] * 2
    ge_prof.status()
    assert messages == ["the program calls aclmdlExecuteAsyncV2, which none of its libraries has"]


@pytest.mark.parametrize("acl", ["7.0"], indirect=True)
def test_a_function_that_the_release_lacks_is_not_supported(hooked):
    hooked(missing_function)


def devices_of_a_capture(cann):
    known = len(cann.devices())
    ge_prof.start(), ge_prof.stop()
    return cann.devices()[known:]


def devices(cann):
    acl, context = Calls(OFF), c_void_p()
    assert (acl.aclrtSetDevice(0), acl.aclrtCreateContext(byref(context), 1)) == (0, 0)
    acl.aclrtResetDevice(0), acl.aclrtResetDevice(1)
    assert devices_of_a_capture(cann) == [0, 1]
    acl.aclrtSetDevice(0), acl.aclrtSetCurrentContext(context), acl.load()
    assert ge_prof.models()[0].device == 1
    acl.aclrtResetDeviceForce(0)
    assert devices_of_a_capture(cann) == [1]
    acl.aclrtDestroyContext(context)
    assert devices_of_a_capture(cann) == []


def test_a_late_capture_has_the_devices_that_are_still_open(hooked, acl):
    hooked(devices, acl.cann)


def default_device(cann):
    acl = Calls(OFF, starts=False)
    Path("own.json").write_text('{"defaultDevice": {"default_device": "1"}}')
    acl.aclInit(b"own.json"), acl.load()
    assert devices_of_a_capture(cann) == [1]


def test_a_default_device_is_found_at_the_first_load(hooked, acl):
    hooked(default_device, acl.cann)


def references():
    acl = Calls()
    assert (acl.aclInit(None), acl.load()) == (100002, 1)
    assert (acl.aclFinalizeReference(byref(left := c_uint64())), left.value) == (0, 1)
    assert len(ge_prof.models()) == 1
    assert (acl.aclFinalizeReference(None), ge_prof.models()) == (0, [])


def test_only_the_last_reference_unloads_the_models(hooked):
    hooked(references)


def acl_inits_own_capture(cann):
    acl = Calls(ON, starts=False)
    acl.aclInit(b"acl.json"), acl.aclrtSetDevice(0), acl.load()
    assert (ge_prof.stop().owner, cann.is_capturing(), cann.loads()) == (
        "other",
        True,
        [(1, "det")],
    )


@pytest.mark.parametrize("acl", ["8.5", "9.1"], indirect=True)
def test_a_capture_that_acl_init_opens_stays_its_own(hooked, acl):
    hooked(acl_inits_own_capture, acl.cann)


def run_in_child():
    assert ctypes.CDLL(None).aclmdlExecute(1, None, None) == 0
    ge_prof.deinit()


def fork_after_a_load():
    Calls().load()
    in_fork(run_in_child)
    ge_prof.deinit()
    assert (executions(), len(captures()), loads("name")) == ({"det": 1}, 2, [("det",)])


def test_a_child_forked_after_a_load_records_for_itself(hooked):
    hooked(fork_after_a_load)


def a_config_that_is_being_edited():
    acl, messages = Calls(starts=False), logged()
    Path("acl.json").write_text("{")
    acl.aclInit(None), acl.aclrtSetDevice(0), acl.load(), ge_prof.status()
    assert [message[:18] for message in messages] == ["profiling is off: "]
    Path("acl.json").write_text(json.dumps(EMBEDDED))
    acl.aclrtSetDevice(0)
    assert (ge_prof.status().recording, loads("name")) == (True, [("det",)])
    ge_prof.deinit(), acl.aclrtSetDevice(0)
    assert not ge_prof.status().recording


def test_a_failed_start_warns_once_and_is_tried_again_until_a_deinit(hooked):
    hooked(a_config_that_is_being_edited)


def test_a_process_that_never_calls_acl_opens_and_starts_nothing(tmp_path):
    (tmp_path / "acl.json").write_text(json.dumps(EMBEDDED))
    # No pipeline, whose descriptors the shell might still hold while ls looks.
    script = "grep -om1 'libge_prof.*' /proc/$$/maps; ls /proc/$$/task /proc/$$/fd .; true"
    plain, hooked = (
        subprocess.check_output(["sh", "-c", script], cwd=tmp_path, env=environment(env), text=True)
        for env in ({}, PRELOAD)
    )
    library, *listed = hooked.splitlines()
    assert (library, len(listed)) == ("libge_prof_preload.so", len(plain.splitlines()))


def test_it_exports_only_acls_names():
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", ge_prof.preload_path()], text=True
    )
    assert {line.split()[2][:3] for line in listing.splitlines()} == {"acl", "hi_"}

"""`instrument`: loaders are reported, and the program sees no difference."""

import ctypes
import gc
import importlib.util
import json
import os
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import ge_prof
from ge_prof.hooks._loaders.reporting import between_stops
from helpers import (
    EXAMPLES,
    LOADERS,
    OFF,
    ON,
    ROOT,
    executions,
    journal_events,
    loads,
    logged,
    wait_until,
)
from om_files import write_om
from standins.build import RELEASES, compile_library

WITH_LOADERS = {"PYTHONPATH": f"{LOADERS}:{EXAMPLES}"}
isolated = pytest.mark.isolated(env=WITH_LOADERS)
on_cann = pytest.mark.cann("full", env=WITH_LOADERS)


def ready_acl():
    ge_prof.instrument()
    ge_prof.init(ON)
    import acl

    assert (acl.init(), acl.rt.set_device(0)) == (0, 0)
    write_om(Path("det.om"), name=b"in_header")
    return acl


@isolated
def test_every_pyacl_load_execute_and_unload_is_reported():
    acl = ready_acl()
    image = ctypes.create_string_buffer(Path("det.om").read_bytes())
    address, size = ctypes.addressof(image), len(image) - 1
    handle = acl.mdl.create_config_handle()
    acl.mdl.set_config_opt(handle, 2, "det.om")
    results = [
        acl.mdl.load_from_file("det.om"),
        acl.mdl.load_from_file_with_mem("det.om", 0, 0, 0, 0),
        acl.mdl.bundle_load_from_file("det.om"),
        acl.mdl.load_with_config(handle),
        acl.mdl.load_from_mem(address, size),
        acl.mdl.load_from_mem_with_mem(address, size, 0, 0, 0, 0),
        acl.mdl.load_from_mem(8, 1000),  # as device memory is, this is unreadable
    ]
    assert results == [(model_id, 0) for model_id in range(1, 8)]
    assert acl.mdl.execute(1, 0, 0) == acl.mdl.execute_async(5, 0, 0, 0) == acl.mdl.unload(1) == 0
    assert [model.model_id for model in ge_prof.models()] == [2, 3, 4, 5, 6, 7]
    acl.finalize()
    assert ge_prof.models() == []
    known = ("Ascend310P3", 0)
    expected = [("det", *known)] * 4 + [("in_header", *known)] * 2 + [("memory-1000B", None, 0)]
    assert loads("name", "soc", "device") == expected
    assert executions() == {"det": 1, "in_header": 1}


@isolated
def test_codes_and_exceptions_pass_through_and_are_failures():
    warnings, acl = logged(), ready_acl()
    assert acl.mdl.load_from_file("missing.om") == (0, 100000)
    for call in (lambda: acl.mdl.load_from_file(5), lambda: acl.mdl.load_from_file(Path("det.om"))):
        with pytest.raises(TypeError, match="args parse failed"):
            call()
    with pytest.raises(TypeError, match="required positional"):
        acl.mdl.execute()
    assert acl.mdl.execute("one", 0, 0) == acl.mdl.unload(9) == acl.rt.set_device(7) == 100000
    errors = ["code 100000", "TypeError: args parse failed", "TypeError: args parse failed"]
    assert loads("result", "error") == [("failed", error) for error in errors]
    assert (ge_prof.status().failed_loads, warnings) == (3, [])


@isolated
def test_loads_go_to_their_threads_device_and_a_first_open_is_timed():
    acl = ready_acl()
    acl.rt.set_device(0)
    context, _ = acl.rt.create_context(1)

    def load_in_context():
        acl.rt.set_context(context)
        acl.mdl.load_from_file("det.om")

    acl.rt.set_device(0)
    acl.mdl.load_from_file("det.om")
    thread = threading.Thread(target=load_in_context)
    thread.start()
    thread.join()
    assert loads("device") == [(0,), (1,)]
    opens = [event for event in journal_events() if event["event"] == "device_open"]
    assert [(e["device"], e["call"], e["code"]) for e in opens] == [
        (0, "set_device", 0),
        (1, "create_context", 0),
    ]
    jsonschema.validate(opens[0], json.loads((ROOT / "ge_prof/schemas/journal.json").read_text()))


@isolated
@pytest.mark.parametrize("imported_first", [True, False])
def test_it_may_come_before_or_after_the_import_and_twice_and_be_undone(imported_first):
    if imported_first:
        importlib.import_module("acl")
    ge_prof.instrument()
    acl = ready_acl()
    acl.mdl.load_from_file("det.om")
    assert type(acl.__loader__).__name__ == "SourceFileLoader"
    ge_prof.uninstrument()
    assert acl.mdl.load_from_file is acl._load_file
    acl.mdl.load_from_file("det.om")
    ge_prof.instrument()
    acl.mdl.load_from_file("det.om")
    assert loads("model_id") == [(1,), (3,)]


@isolated
def test_a_programs_own_model_load_block_is_not_reported_twice():
    acl = ready_acl()
    with ge_prof.model_load("det.om", name="mine"):
        acl.mdl.load_from_file("det.om")
    acl.mdl.load_from_file("det.om")
    assert loads("name", "model_id") == [("mine", 1), ("det", 2)]


@isolated
@pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="needs onnxruntime")
def test_onnx_runtime_sessions_get_ids_of_their_own_and_unload_when_collected():
    ge_prof.instrument()
    ge_prof.init(ON)
    from onnxruntime import InferenceSession

    from toy_models import write_model

    path = write_model(Path("cls.onnx"), width=4, layers=1)
    sessions = [InferenceSession(path_or_bytes=path), InferenceSession(path.read_bytes())]
    for session in sessions:
        assert session.run(None, {"x": np.zeros((1, 4), np.float32)})[0].tolist() == [[0] * 4]
    with pytest.raises(Exception, match="NO_SUCHFILE"):
        InferenceSession("missing.onnx")
    ids = [model.model_id for model in ge_prof.models()]
    assert min(ids) >= 0xF0000000
    del sessions, session
    gc.collect()
    assert ge_prof.models() == []
    from_file, from_memory, missing = loads("name", "result", "size", "note")
    assert from_file == ("cls", "ok", path.stat().st_size, None)
    assert (from_memory[1:], missing[:2]) == (from_file[1:], ("missing", "failed"))
    assert executions() == {"cls": 1, from_memory[0]: 1} and from_memory[0].startswith("memory-")


@isolated
def test_ais_bench_is_hooked_even_where_its_class_was_imported_by_name():
    from ais_bench.infer.interface import InferSession

    ready_acl()
    session = InferSession(1, model_path="det.om")
    assert session.infer([1], mode="dymshape") == [[1], "dymshape"]
    with pytest.raises(RuntimeError, match="100000"):
        InferSession(0, "missing.om")
    session.free_resource()
    assert ge_prof.models() == []
    assert loads("name", "device", "result") == [("det", 1, "ok"), ("missing", 0, "failed")]
    assert executions() == {"det": 1}


@isolated
def test_only_the_last_finalize_reference_unloads_the_models():
    write_om(Path("det.om"))
    ge_prof.instrument(), ge_prof.init(ON)
    import acl

    acl.init(), acl.rt.set_device(0), acl.mdl.load_from_file("det.om")
    assert (acl.finalize_reference(), len(ge_prof.models())) == ((1, 0), 1)
    assert (acl.finalize_reference(), len(ge_prof.models())) == ((0, 0), 0)


TEARDOWN_IN_DEL = f"""
import ge_prof, acl
ge_prof.instrument()
ge_prof.init({ON})

class Net:
    def __init__(self):
        acl.init(), acl.rt.set_device(0)
        self.calls = acl.mdl.execute, acl.mdl.unload, acl.rt.reset_device, acl.finalize
        self.id, _ = acl.mdl.load_from_file("det.om")

    def __del__(self):
        execute, unload, reset_device, finalize = self.calls
        print(execute(self.id, 0, 0), unload(self.id), reset_device(0), finalize())

net = Net()
net.cycle = net
"""


@isolated
def test_teardown_in_del_at_shutdown_is_silent():
    write_om(Path("det.om"))
    done = subprocess.run([sys.executable, "-c", TEARDOWN_IN_DEL], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 0 0 0\n", "")


ORDERS = {
    "ge_prof first": (["ge_prof", "init", "device"], "self"),
    "between": (["init", "ge_prof", "device"], "self"),
    "ge_prof last": (["init", "device", "load", "ge_prof"], "self"),
    "before acl.init with the config": (["ge_prof", "init with config", "device"], "self"),
    "after acl.init with the config": (["init with config", "device", "ge_prof"], "other"),
    "off, before acl is imported": (["ge_prof off", "init with config", "device"], "other"),
    "a second life of acl": (["ge_prof", "init", "device", "finalize", "init", "device"], "self"),
}


@pytest.mark.cann(*RELEASES, env=WITH_LOADERS | {"ASCEND_RT_VISIBLE_DEVICES": "4,5"})
@pytest.mark.parametrize("order", ORDERS)
def test_ownership_and_devices_come_out_right_in_every_order(cann, order):
    def acl():
        return importlib.import_module("acl")

    Path("acl.json").write_text(json.dumps(ON))
    write_om(Path("det.om"))
    ge_prof.instrument()
    steps, owner = ORDERS[order]
    actions = {
        "ge_prof": lambda: ge_prof.init(ON),
        "ge_prof off": lambda: ge_prof.init(OFF),
        "init": lambda: acl().init(),
        "init with config": lambda: acl().init("acl.json"),
        "device": lambda: acl().rt.set_device(1),
        "load": lambda: acl().mdl.load_from_file("det.om"),
        "finalize": lambda: acl().finalize(),
    }
    for step in steps if "load" in steps else [*steps, "load"]:
        actions[step]()
    cann.finish_replays()
    assert (ge_prof.status().recording, ge_prof.status().owner) == (True, owner)
    assert (cann.loads(), set(cann.devices())) == ([(1, "det")], {5})
    ge_prof.deinit()
    assert cann.is_capturing() == (owner == "other")


@on_cann
@pytest.mark.parametrize(
    ("calls", "left_open"),
    [
        ("set_device(0), create_context(1), reset_device(0)", [1]),
        ("set_device(0), set_device(0), reset_device(0)", [0]),
        ("set_device(0), create_context(0), reset_device(0)", [0]),
        ("create_context(0), reset_device(0), reset_device(0)", [0]),
        ("set_device(0), create_context(0), reset_device_force(0)", [0]),
        ("set_device(0), set_device(0), reset_device_force(0)", []),
        ("destroy_context(create_context(0)[0])", []),
        ("set_device(0), destroy_context(create_context(0)[0])", [0]),
        ("(c := create_context(0)[0]), set_device(0), reset_device(0), destroy_context(c)", []),
    ],
)
def test_a_later_capture_is_told_of_the_devices_that_are_still_open(cann, calls, left_open):
    ge_prof.instrument()
    import acl

    acl.init()
    eval(calls, vars(acl.rt))
    earlier = len(cann.devices())
    assert ge_prof.init(ON).recording == bool(left_open)
    assert cann.devices()[earlier:] == left_open


@on_cann
@pytest.mark.parametrize("call", ["set_device", "create_context"])
def test_a_call_that_opens_a_device_is_held_back_until_our_stop_is_over(cann, call):
    acl = ready_acl()
    cann.turn(hold_finalize=True)
    stop = threading.Thread(target=ge_prof.stop)
    stop.start()
    wait_until(lambda: cann.count("finalizing"))
    request = threading.Thread(target=getattr(acl.rt, call), args=[0])
    request.start()
    wait_until(lambda: sys._current_frames()[request.ident].f_code.co_name != "run")
    request.join(0.2)
    cann.turn(hold_finalize=False)
    stop.join(), request.join()
    assert [event.what for event in cann.events()[-2:]] == ["memory freed", "device opened"]


@on_cann
def test_stops_among_requests_that_set_the_device_never_meet_one(cann):
    acl, done = ready_acl(), threading.Event()

    def serve():
        while not done.wait(0.0001):
            acl.rt.set_device(0)

    requests = [threading.Thread(target=serve) for _ in range(4)]
    for thread in requests:
        thread.start()
    owners = [(ge_prof.stop().owner, ge_prof.start().owner) for _ in range(30)]
    done.set()
    assert owners == [(None, "self")] * 30


@on_cann
def test_requests_go_on_while_a_stop_waits_for_a_long_call_that_sets_the_device(cann):
    acl, inside, done = ready_acl(), threading.Event(), threading.Event()
    load = threading.Thread(target=between_stops(lambda: (inside.set(), done.wait())))
    load.start()
    inside.wait()
    (stop := threading.Thread(target=ge_prof.stop)).start()
    for _ in range(10):
        stop.join(0.02)
        acl.rt.set_device(0)
    assert cann.count("MsprofFinalize") == 0
    done.set()
    stop.join()
    assert not cann.is_capturing()


HOLDERS_AND_REFERENCES = """
import acl, gc, ge_prof, sys
ge_prof.instrument()
acl.init(), acl.rt.set_device(0), acl.mdl.execute(1)
assert sys.getrefcount(acl.rt) > len(gc.get_referrers(acl.rt))
assert sys.getrefcount(acl.mdl) > len(gc.get_referrers(acl.mdl))
assert sys.getrefcount(acl.prof) > len(gc.get_referrers(acl.prof))
"""


def test_pyacls_submodules_get_the_reference_that_they_lack(tmp_path):
    """Without it, the last holder touches freed memory at exit, which only sometimes crashes."""
    headers = f"-I{sysconfig.get_path('include')}"
    compile_library(tmp_path / "acl.so", ["loaders/acl_shape.c"], headers)
    done = subprocess.run([sys.executable, "-X", "dev", "-c", HOLDERS_AND_REFERENCES], cwd=tmp_path)
    assert done.returncode == 0


@isolated
def test_the_example_loads_om_files_where_acl_imports():
    command = [sys.executable, EXAMPLES / "load_models.py", write_om(Path("det.om")), "none.om"]
    assert "pyACL" in subprocess.check_output(command, text=True)
    assert loads("name", "result") == [("det", "ok"), ("none", "failed")]


@isolated
def test_prometheus_gets_loads_failures_and_drops():
    import prometheus_client

    from ge_prof.hooks.prometheus import Collector

    registry = prometheus_client.CollectorRegistry()
    registry.register(Collector())
    acl = ready_acl()
    os.link("det.om", 'a"\n.om')
    for path in ("det.om", "det.om", 'a"\n.om', "missing.om"):
        acl.mdl.load_from_file(path)
    value = registry.get_sample_value
    assert (
        value("ge_prof_model_load_duration_seconds", {"model": "det"})
        == ge_prof.models()[1].duration_ns / 1e9
    )
    names = ["model_load_failures_total", "loaded_models", "dropped_records_total", "recording"]
    assert [value(f"ge_prof_{name}") for name in names] == [1, 3, 0, 1]
    assert b'model="a\\"\\n"' in prometheus_client.generate_latest(registry)

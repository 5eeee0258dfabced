"""Every execution is seen once, and a failure is known for one."""

import asyncio
import contextlib
import ctypes
import importlib.util
import queue
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ge_prof
from ge_prof.analysis import read
from helpers import EXAMPLES, LOADERS, ON, executions, loads, report
from om_files import write_om
from prof_folders import EXECUTE, MODEL, ProfFolder

isolated = pytest.mark.isolated(env={"PYTHONPATH": f"{LOADERS}:{EXAMPLES}"})
needs_onnx = pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="needs it")
X = {"x": np.zeros((1, 4), np.float32)}


def outcomes():
    return {e["model"]: (e["count"], e["failed"], e["error"]) for e in report()["executions"]}


def ready():
    ge_prof.instrument()
    ge_prof.init(ON)
    import acl

    acl.init(), acl.rt.set_device(0)
    write_om(Path("det.om"))
    return acl


def onnx_session():
    ready()
    import onnxruntime

    from toy_models import write_model

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2  # run_async needs a pool
    return onnxruntime.InferenceSession(write_model(Path("cls.onnx"), 4, 1), options)


@isolated
def test_an_exception_or_a_code_is_a_failure_and_is_left_out_of_the_percentiles():
    ge_prof.init(ON)
    ge_prof.report_model_load(1, "det"), ge_prof.report_model_load(2, "rec")
    for code in (0, None, np.int32(0), np.int32(507011), 5):
        with ge_prof.execute(1) as run:
            run.code = code
    with pytest.raises(ValueError, match="shape"), ge_prof.execute(2):
        raise ValueError("wrong\nshape")
    ge_prof.deinit()
    assert outcomes() == {"det": (5, 2, "code 507011"), "rec": (1, 1, "ValueError: wrong\nshape")}
    table, entries = read("prof").executions, {e["model"]: e for e in report()["executions"]}
    assert entries["det"]["max_ns"] == table[~table["failed"]]["duration_ns"].max()
    assert (len(table), entries["rec"]["p50_ns"]) == (6, None)


@isolated
def test_a_c_program_reports_failures():
    class Span(ctypes.Structure):
        _fields_ = (("stamp", ctypes.c_uint64), ("capture", ctypes.c_uint64))

    ge_prof.init(ON)
    library = ctypes.CDLL(ge_prof.library_path())
    library.ge_prof_execute_begin.restype = Span
    for model, code, error in [(1, 0, None), (1, -7, None), (2, 0, b"late"), (3, 4, b"lost")]:
        span = library.ge_prof_execute_begin()
        library.ge_prof_execute_end_with(span, model, ctypes.c_int64(code), error)
    assert outcomes() == {"1": (2, 1, "code -7"), "2": (1, 1, "late"), "3": (1, 1, "lost (code 4)")}


def test_canns_collector_gets_a_record_for_a_failure_alone(cann):
    ge_prof.init(ON)
    ge_prof.set_device(0)
    before = cann.count("additional")
    for code in (0, 3, 0):
        with ge_prof.execute(1) as run:
            run.code = code
    assert cann.count("additional") == before + 1
    assert cann.count("api") == 0


def test_a_failure_stands_for_the_runtimes_span_within_it(tmp_path):
    folder = ProfFolder()
    for begin in (100, 300):
        folder.event(MODEL, EXECUTE, begin, 1), folder.event(MODEL, EXECUTE, begin + 50, 1)
    folder.failure(290, 360, 1, "code 9"), folder.failure(400, 410, 1, "code 100000")
    (entry,) = report(folder.write(tmp_path))["executions"]
    assert [entry[key] for key in ("count", "failed", "error", "max_ns")] == [3, 2, "code 9", 50]


@isolated
def test_pyacls_codes_are_failures_and_an_explicit_block_counts_once():
    acl = ready()
    model_id, _ = acl.mdl.load_from_file_with_q("det.om", [1], 1, [2], 1)
    assert acl.mdl.execute_v2(model_id, 0, 0, 0, 0) == 0
    for given in (model_id, None):
        with ge_prof.execute(given):
            acl.mdl.execute(model_id, 0, 0)
    with ge_prof.execute(model_id):  # another model's call within it is that model's
        acl.mdl.execute(9, 0, 0)
    with ge_prof.execute(9):
        acl.mdl.execute(9, 0, 0)
    assert outcomes() == {"det": (4, 0, None), "9": (2, 2, "code 100000")}


@isolated
def test_one_tasks_block_takes_its_own_threads_call_and_no_other_tasks():
    acl = ready()
    model_id, _ = acl.mdl.load_from_file("det.om")

    async def explicit():
        with ge_prof.execute(model_id):
            await asyncio.sleep(0.01)
            await asyncio.to_thread(acl.mdl.execute, model_id, 0, 0)

    async def plain():
        acl.mdl.execute(model_id, 0, 0)

    async def both():
        await asyncio.gather(explicit(), plain())

    asyncio.run(both())
    short, long = sorted(read("prof").executions["duration_ns"])
    assert short < long >= 10**7


@isolated
def test_a_block_takes_a_pools_call_and_with_several_stands_for_the_first():
    acl = ready()
    model_id, _ = acl.mdl.load_from_file("det.om")
    with ThreadPoolExecutor() as pool, ge_prof.execute(model_id):
        pool.submit(acl.mdl.execute, model_id, 0, 0).result()
    with pytest.raises(TypeError), ge_prof.execute(model_id):
        acl.mdl.execute(model_id, 0, 0)
        acl.mdl.execute(model_id)
    assert outcomes()["det"][:2] == (3, 1)


@isolated
def test_a_bundles_members_are_named_after_it_and_go_with_it():
    acl = ready()
    image = ctypes.create_string_buffer(write_om(Path("m.om"), name=b"ocr").read_bytes())
    bundles = [acl.mdl.bundle_load_from_file("det.om")[0]]
    bundles += [acl.mdl.bundle_load_from_mem(ctypes.addressof(image), len(image) - 1)[0]]
    acl.mdl.load_from_mem_with_q(ctypes.addressof(image), len(image) - 1, [1], 1, [2], 1)
    for bundle, index in [(0, 0), (0, 1), (0, 1), (1, 0)]:
        acl.mdl.execute(acl.mdl.bundle_get_model_id(bundles[bundle], index)[0], 0, 0)
    assert acl.mdl.bundle_get_model_id(bundles[0], 2) == (0, 100000)
    acl.mdl.bundle_unload(bundles[0])
    assert [model.name for model in ge_prof.models()] == ["ocr", "ocr", "ocr[0]"]
    assert executions() == {"det[0]": 1, "det[1]": 2, "ocr[0]": 1}


@isolated
@pytest.mark.parametrize(
    ("call", "count"),
    [
        ("infer([1])", 1),
        ("run([1])", 1),
        ("session.run(['y'], [1])", 1),
        ("session.first_inner_run(['y'], [1])", 1),
        ("session.inner_run([0], ['y'], True, True)", 1),
        ("infer_pipeline([[1], [2], [3]])", 3),
        ("infer_pipeline(feeds_list=[[1], [2]])", 2),
        ("run_pipeline([['a.bin'], ['b.bin']], 'out')", 2),
        ("session.run_pipeline(['y'], [[1]] * 4, [], False, False)", 4),
        ("infer_iteration([1], None, 5)", 5),
        ("infer_iteration([1])", 1),
    ],
)
def test_each_of_ais_benchs_calls_counts_its_executions_once(call, count):
    ready()
    from ais_bench.infer.interface import InferSession

    session = InferSession(0, "det.om")
    eval(f"session.{call}", {"session": session})
    assert (executions(), loads("name")) == ({"det": count}, [("det",)])
    session.finalize()
    assert ge_prof.models() == []


@isolated
@pytest.mark.parametrize("maker", ["InferenceSession", "model"])
def test_aclruntime_is_hooked_where_it_is_used_directly(maker):
    ready()
    import aclruntime

    session = getattr(aclruntime, maker)("det.om", 1, aclruntime.session_options())
    assert session.run(["y"], [1]) == [1]
    with pytest.raises(RuntimeError, match="general failure"):
        session.run(["y"], [])
    assert outcomes() == {"det": (2, 1, "RuntimeError: [-1][ACL: general failure]")}
    assert loads("name", "device") == [("det", 1)]
    aclruntime.InferenceSession.finalize()
    assert ge_prof.models() == []


@isolated
@needs_onnx
def test_onnx_runtimes_async_runs_last_until_their_callbacks():
    session, done = onnx_session(), queue.Queue()

    def callback(results, user_data, error):
        done.put((user_data, len(results), bool(error)))

    session.run_async(None, X, callback, "first")
    assert done.get() == ("first", 1, False)
    with ge_prof.execute(None):
        session.run_async(None, {"x": np.zeros((1, 5), np.float32)}, callback=callback, user_data=2)
    assert done.get() == (2, 0, True)
    count, failed, error = outcomes()["cls"]
    assert (count, failed, "invalid dimensions" in error) == (2, 1, True)


@isolated
@needs_onnx
def test_onnx_runtimes_other_runs_and_their_failures():
    session = onnx_session()
    from onnxruntime import OrtDevice, OrtValue
    from onnxruntime.capi._pybind_state import OrtValueVector, RunOptions

    feeds, fetches, output = OrtValueVector(), OrtValueVector(), session.get_outputs()[0].name
    feeds.push_back(OrtValue.ortvalue_from_numpy(X["x"])._ortvalue)
    cpu = OrtDevice.make("cpu", 0)._get_c_device()
    session.run_with_ortvaluevector(RunOptions(), ["x"], feeds, [output], fetches, [cpu])
    with contextlib.suppress(ValueError), ge_prof.execute(ge_prof.models()[0].model_id):
        session.run(None, {})
    count, failed, error = outcomes()["cls"]
    assert (len(fetches), count, failed, error[:11]) == (1, 2, 1, "ValueError:")

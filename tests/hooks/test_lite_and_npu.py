"""The hooks for MindSpore Lite and for torch_npu's start, on stand-ins."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace as Record

import pytest

import ge_prof
from ge_prof._in_process import process
from helpers import LOADERS, OFF, loads
from monitored import kept, served


def arm():
    sys.path.insert(0, str(LOADERS))
    Path("acl.json").write_text(json.dumps(OFF | {"ge_prof": {"monitor": True}}))
    process.arm("acl.json"), ge_prof.instrument()


@pytest.mark.isolated
@pytest.mark.parametrize(("kind", "more"), [("Model", [0]), ("ModelParallelRunner", [])])
def test_mindspore_lites_loads_predictions_and_failures(kind, more):
    arm(), Path("det.mindir").write_bytes(b"weights")
    model = getattr(__import__("mindspore_lite"), kind)()
    with pytest.raises(RuntimeError, match="does not exist"):
        model.build_from_file("lost.mindir", *more)
    model.build_from_file(
        "det.mindir", *more, Record(target=["ascend"], ascend=Record(device_id=1))
    )
    with ge_prof.request("/a", "a"):
        inputs = (Record(shape=[1, 3, 224]),)
        assert model.predict(inputs) is inputs
    with pytest.raises(RuntimeError):
        model.predict(inputs=[])
    assert loads("name", "result") == [("lost", "failed"), ("det", "ok")]
    assert served()["det"] == (2, 1) and "1x3x224" in [x.get("shapes") for x in kept("a")["parts"]]
    ge_prof.report_model_load(5, "next")
    assert ge_prof.models()[-1].device == 1


@pytest.mark.isolated
@pytest.mark.parametrize(
    ("call", "device"), [(("set_device", "npu:1"), 1), (("current_device",), 0)]
)
def test_torch_npus_start_begins_profiling_on_its_device_alone(call, device):
    arm()
    from torch_npu import npu

    assert ge_prof.status().journal is None
    getattr(npu, call[0])(*call[1:])
    assert ge_prof.status().journal
    ge_prof.report_model_load(5, "next")
    assert ge_prof.models()[-1].device == device

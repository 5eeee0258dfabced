"""`ge-prof model`, and what a model's file adds to a report."""

import json
import random
import shutil
from collections import Counter

import pytest

import om_graphs as g
from device_work import Folder
from ge_prof import Error
from ge_prof._in_process.describe import digest_of_model
from ge_prof.analysis import read
from ge_prof.analysis._decode.om import model as reader
from ge_prof.analysis._store.om import partitions
from helpers import report
from om_fuzz import fuzz
from om_graphs import CONV, CONV_FLOPS, Op, Tensor
from prof_folders import LOAD, MODEL, WALL_US

RANDOM = Op("noise", "FrameworkOp", attributes={"original_type": "RandomUniform"}, blocks=0)
TURNS = [Op(f"turn{n}", "TransData", (g.IMAGE,), (g.IMAGE,)) for n in range(3)]


@pytest.fixture
def models(tmp_path, cli):
    def run(*files):
        names = [f"m{n}.om" for n in range(len(files))]
        for name, data in zip(names, files):
            (tmp_path / name).write_bytes(data)
        done, shown = cli("model", *names, "--json"), cli("model", *names)
        assert (done.returncode, done.stderr, shown.returncode) == (0, "", 0)
        assert "builder" not in done.stdout + shown.stdout
        return json.loads(done.stdout) | {"text": " ".join(shown.stdout.split())}

    return run


def operators(tmp_path, data):
    (tmp_path / "m.om").write_bytes(data)
    return reader.read_models(tmp_path / "m.om")[0]["operators"]


@pytest.mark.parametrize("is_compressed", [False, True])
def test_what_is_in_a_model(models, is_compressed):
    facts = {"atc_version": "8.0", "memory_size": 4096, "soc_version": "Ascend310P3"}
    found = models(g.simple(CONV, RANDOM, *TURNS, is_compressed=is_compressed, **facts))
    (model,) = found["models"]
    assert [model[x] for x in ("compiler_version", "weight_bytes", "work_bytes")] == [
        "8.0",
        64,
        4096,
    ]
    assert model["inputs"] == [
        {"name": "image", "type": "FLOAT16", "shape": [1, 3, 8, 8], "format": "ND"}
    ]
    keys = ("name", "type", "engine", "blocks", "flops", "bytes", "fused")
    assert [[op[key] for key in keys] for op in model["operators"][:2]] == [
        ["conv", "Conv2D", "AI_CORE", 2, CONV_FLOPS, 300, ["c", "relu"]],
        ["noise", "RandomUniform", "AI_CPU", None, None, None, []],
    ]
    assert [x["kind"] for x in model["findings"]] == ["ai_cpu", "conversions"]
    assert "3 of its 5 operators are conversions" in found["text"] and "c, relu" in found["text"]


def test_a_conversion_at_each_end_is_no_finding(models):
    assert models(g.simple(TURNS[0], CONV, TURNS[1]))["models"][0]["findings"] == []


@pytest.mark.parametrize(
    ("kind", "inputs", "output", "attributes", "flops"),
    [
        (
            "Conv2D",
            [([2, 9, 9, 4], "NHWC"), ([3, 3, 4, 8], "HWCN")],
            ([2, 7, 7, 8], "NHWC"),
            {},
            2 * 784 * 36,
        ),
        ("Conv2D", [([1, 8, 4, 4],), ([8, 1, 3, 3],)], ([1, 8, 4, 4],), {"groups": 8}, 2 * 128 * 9),
        ("Deconvolution", [([1, 4, 5, 5],), ([4, 2, 2, 2],)], ([1, 2, 10, 10],), {}, 2 * 100 * 8),
        ("MatMulV2", [([5, 7],), ([7, 3],)], ([5, 3],), {}, 210),
        ("BatchMatMul", [([2, 7, 5],), ([2, 7, 3],)], ([2, 5, 3],), {"adj_x1": True}, 420),
        ("FullyConnection", [([5, 7, 1, 1],), ([3, 7, 1, 1],)], ([5, 3],), {}, 210),
        ("MatMulV2", [([-1, 7],), ([7, 3],)], ([-1, 3],), {}, None),
        ("Add", [([5, 7],), ([5, 7],)], ([5, 7],), {}, None),
    ],
)
def test_flop(tmp_path, kind, inputs, output, attributes, flops):
    op = Op("op", kind, [Tensor(*x) for x in inputs], [Tensor(*output)], attributes)
    assert operators(tmp_path, g.simple(op))[0]["flops"] == flops


def test_a_model_with_gears_runs_one_of_them(models):
    gears = {"_batch_num": 2, "_pred_value_0": [1], "_pred_value_1": [8], "mbatch_dynamic_type": 1}
    case = Op("case", "Case", attributes=gears, blocks=None, subgraphs=("one", "eight"))
    image = g.INPUT._replace(attributes={"_mbatch_origin_input_dims": [-1, 3, 8, 8]})
    large = CONV._replace(name="conv8", outputs=[Tensor([8, 16, 4, 4], size=800)])
    found = models(g.om(g.part({"main": [image, case, g.OUTPUT], "one": [CONV], "eight": [large]})))
    (model,) = found["models"]
    assert (model["inputs"][0]["shape"][0], model["flops"]) == (-1, 8 * CONV_FLOPS)
    assert [op["gear"] for op in model["operators"]] == [0, 1] and "batch sizes 1, 8" in found[
        "text"
    ]


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_dynamic_models_static_parts_count_once(tmp_path, is_wide):
    root = g.part({"main": [g.INPUT, TURNS[0], g.OUTPUT], "static": [CONV]}, launched=["turn0"])
    data = g.om(root, g.part({"static": [CONV]}), is_wide=is_wide)
    assert [(op["name"], op["kernels"]) for op in operators(tmp_path, data)] == [
        ("turn0", 1),
        ("conv", 1),
    ]


def test_a_bundle_is_its_members(models):
    found = models(g.bundle(g.simple(CONV), g.simple(RANDOM)))
    assert [(x["name"], x["operators"][0]["name"]) for x in found["models"]] == [
        ("m0[0]", "conv"),
        ("m0[1]", "noise"),
    ]
    assert found["changes"] is None


def test_what_changed(models):
    old, new = g.simple(CONV, TURNS[0]), g.simple(CONV._replace(blocks=0), RANDOM, weights=99)
    changes = models(old, new)["changes"]
    assert (changes["new"], changes["gone"]) == (["noise"], ["turn0"])
    assert {"what": "weight_bytes", "old": 64, "new": 99} in changes["model"]
    assert {"name": "conv", "what": "engine", "old": "AI_CORE", "new": "AI_CPU"} in changes[
        "operators"
    ]
    assert {"type": "TransData", "engine": "AI_CORE", "old": 1, "new": 0} in changes["types"]
    assert "Their graphs are the same" in models(old, old)["text"]


def patched(data, at, value):
    return data[:at] + value + data[at + len(value) :]


SOUND = g.simple(CONV, RANDOM, is_compressed=True)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (SOUND[:-10], "cut short"),
        (patched(SOUND, 80, b"\1"), "it is encrypted"),
        (patched(SOUND, 256, b"\xff\xff\xff\x7f"), "lists 2,147,483,647 partitions"),
        (patched(SOUND, 283, b"\1"), "lies beyond its end"),
        (patched(SOUND, 336, b"\xff" * 20), "cannot be decoded"),
        (g.om([(20, b"nano")]), "holds no graph"),
        (g.bundle(g.bundle(SOUND)), "member 0 of the bundle"),
        (g.simple(CONV._replace(outputs=[Tensor([1] * 33)])), "more than 32 dimensions"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_bad_file_is_named_and_the_others_are_shown(tmp_path, cli, data, words):
    (tmp_path / "bad.om").write_bytes(data), (tmp_path / "good.om").write_bytes(SOUND)
    done = cli("model", "bad.om", "good.om")
    assert done.returncode == 1 and done.stdout.startswith("good: 2 operators")
    assert done.stderr.startswith("ge-prof: bad.om: ") and words in done.stderr


def test_the_limits_leave_out_the_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_READ", 10**4)
    assert len(operators(tmp_path, g.simple(CONV, weights=10**6))) == 1
    with pytest.raises(Error, match="its graph is larger than"):
        operators(tmp_path, g.simple(*[CONV] * 100))
    monkeypatch.setattr(reader, "MAX_OPERATORS", 4)
    with pytest.raises(Error, match="more than 4 operators"):
        operators(tmp_path, g.simple(*TURNS))


@pytest.mark.parametrize("seed", range(3))
def test_no_damage_gives_more_than_an_error(tmp_path, seed):
    outcomes = fuzz(tmp_path / "m.om", random.Random(seed), 300)
    assert outcomes["read"] > 20 and outcomes["refused"] > 20


def test_real_models(shared, cli):
    paths = sorted(shared.glob("data/om*/*.om"))
    done = cli("model", *map(str, paths), "--json")
    models = {x["name"]: x for x in json.loads(done.stdout)["models"]}
    assert len(models) == 6 and "/usr/local" not in done.stdout
    ops = models["nanotrack_backbone_127"]["operators"]
    assert (len(ops), sum(bool(op["fused"]) for op in ops)) == (90, 43)
    assert sum(op["flops"] for op in ops if op["type"] == "Conv2D") == 29_127_680
    assert "(26 TransData, 2 Cast)" in models["nanotrack_backbone_127"]["findings"][0]["text"]
    assert models["nanotrack_backbone_127"]["weight_bytes"] == 1_527_808
    assert models["ddnet_v1"]["findings"][0]["text"].startswith("53 of its 136 operators")
    assert Counter(op["engine"] for op in models["hh_om"]["operators"])["AI_CPU"] == 1
    assert models["dynamic_and_static"]["graphs"] == 3


def served(tmp_path, digest):
    """A capture at L0 in which `conv` takes 10 µs, and the journal of its model's load."""
    folder = Folder()
    folder.span(MODEL, LOAD, 1, 5000, 1), folder.launch(1000, 1, 7, "conv")
    folder.ran(1, 7, 20, 30), folder.ran(1, 7, 40, 50), folder.write(tmp_path)
    head = {"version": 1, "time_ns": WALL_US * 1000 - 10, "pid": 1000, "load": "A-1", "name": "det"}
    events = [
        head | {"event": "process", "process": "A", "host": "host"},
        head | {"event": "load_begin", "path": str(tmp_path / "det.om"), "digest": digest},
        head | {"event": "load_end", "model_id": 1, "duration_ns": 5, "result": "ok"},
    ]
    (tmp_path / "ge_prof_1000_A.jsonl").write_text("".join(json.dumps(x) + "\n" for x in events))


def test_a_report_uses_the_file_only_while_it_is_the_same_model(tmp_path, cli):
    (path := tmp_path / "det.om").write_bytes(g.simple(CONV))
    served(tmp_path, digest_of_model(str(path)))
    (op,) = (summary := report(tmp_path))["ops"]
    assert (op["type"], op["fused"], summary["warnings"]) == ("Conv2D", ["c", "relu"], [])
    assert (op["flops_per_second"], op["bytes_per_second"]) == pytest.approx(
        (CONV_FLOPS * 1e5, 3e7)
    )
    assert read(tmp_path).tasks["blocks"].tolist() == [2, 2]
    assert "1×3×8×8, 16×3×3×3 → 1×16×4×4" in cli("report", ".").stdout
    path.write_bytes(g.simple(CONV._replace(type="Deconvolution")))
    assert report(tmp_path)["ops"][0]["type"] is None
    assert "det.om has changed since it was loaded" in report(tmp_path)["warnings"][0]
    path.unlink()
    assert report(tmp_path)["ops"][0]["flops"] is None


def test_ges_own_capture_at_l0_gets_every_type_from_the_file(shared, tmp_path):
    shutil.copytree(shared / "data/ge-captures/late-l0", tmp_path / "prof")
    (journal,) = (tmp_path / "prof").glob("*.jsonl")
    journal.write_text(
        journal.read_text().replace("/srv/serving/models", str(shared / "data/om-graphs"))
    )
    ops = report(tmp_path)["ops"]
    assert (len(ops), sum(op["type"] == "TransData" for op in ops)) == (90, 26)
    assert sum(op["flops"] for op in ops if op["type"] == "Conv2D") == 29_127_680

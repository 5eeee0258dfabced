"""Captures that GE itself made, and generated ones of each kind of fault that they showed."""

import json
import shutil

import pytest

from device_work import MODEL_EXECUTE, Folder
from ge_prof.analysis import read
from ge_prof.analysis._output.summary import summarise
from helpers import report
from prof_folders import ACL, EXECUTE, LOAD, MODEL, WALL_US

DYNAMIC, MS = 2**31, 10**6


def models(summary):
    return {x["model"]: (x["tasks"], x["run_operators_ns"]) for x in summary["models"]}


def launches(summary):
    return sum(api["count"] for api in summary["apis"] if api["name"] == "launch")


@pytest.mark.parametrize(
    ("name", "expected", "new_launches", "warned_of"),
    [
        ("without-graph", {"ddnet_v1": (2448, 6_800_000)}, 0, "ACL_MDL_WITHOUT_GRAPH_INT32"),
        ("two-late", {"ddnet_v1": (5304, 6_800_000)}, 0, None),
        ("idle", {}, 0, None),
        ("dynamic-ids", {"det": (408, 6_800_000)}, 136, None),
        ("late-l0", {"nanotrack_backbone_127": (1620, 4_500_000)}, 0, "no type at L0"),
    ],
)
def test_ges_own_captures(shared, name, expected, new_launches, warned_of):
    summary = report(shared / "data/ge-captures" / name)
    assert (models(summary), launches(summary)) == (expected, new_launches)
    assert [warned_of in text for text in summary["warnings"]] == [True] * bool(warned_of)


def test_ges_loads_last_as_long_as_the_programs_clock_says(shared):
    summary = report(shared / "data/ge-captures/vendor-only")
    assert [load["duration_ns"] // MS for load in summary["loads"]] == [758, 1124]
    assert summary["warnings"] == []


def test_two_captures_of_one_process_pass_the_gate(shared, cli, tmp_path):
    for side, capture in zip("ab", sorted(shared.glob("data/ge-captures/two-late/PROF_*"))):
        shutil.copytree(capture, tmp_path / side / capture.name)
    changes = json.loads(cli("diff", "a", "b", "--json").stdout)["changes"]
    (operators,) = [x for x in changes if x["measure"] == "operator time"]
    assert operators["old_ns"] == operators["new_ns"] == 6_800_000


class Ge(Folder):
    """Times are in ms. A model's stream has two kernels, of 1 ms each."""

    def __init__(self, began_ms=0):
        super().__init__()
        self.began_ns = began_ms * MS
        self.types |= {(ACL, 0x20001): "aclmdlLoadFromFile", (MODEL, 0): "graph_id_map"}
        self.events = [{"event": "process", "pid": self.pid, "process": "P", "host": self.host}]

    def load(self, ms, model_id, stream, has_graph=True):
        for task in range(2):
            if has_graph:
                self.launch((ms + 1 + task) * MS, stream, task, f"op{task}", "Conv2D")
            else:
                self.track((ms + 1 + task) * MS, stream, task, kernel=f"te_{task}")
        if has_graph:
            self.span(MODEL, LOAD, ms * MS, (ms + 4) * MS, model_id)
            name = self.text_id("graph").to_bytes(8, "little")
            self.info(256, MODEL, 0, (ms + 3) * MS, name + bytes(4) + bytes([model_id]))

    def journal(self, first_ms, last_ms, model_id, name):
        for event, ms in (("load_begin", first_ms), ("load_end", last_ms)):
            load = {"event": event, "load": name, "name": name, "pid": self.pid, "raw_ns": ms * MS}
            ended = {"model_id": model_id, "duration_ns": (last_ms - first_ms) * MS, "result": "ok"}
            self.events.append(load | (ended if event == "load_end" else {}))

    def run(self, ms, model_id, *streams, is_marked=True):
        end = ms + 2 * len(streams) + 1
        if is_marked:
            self.span(MODEL, EXECUTE, ms * MS - 100, end * MS, model_id)
            self.other(MODEL_EXECUTE, ms * 1000 - 10, ms * 1000, ms * 1000 + 1, stream=0)
            for tag, time in enumerate((ms, end)):
                self.keypoint(tag, ms, model_id, time * 50_000)
        for place, (stream, task) in enumerate((s, t) for s in streams for t in range(2)):
            self.ran(stream, task, (ms + place) * 1000 + 5, (ms + place + 1) * 1000 + 5)

    def write(self, parent):
        zero = WALL_US * 1000 - self.began_ns
        lines = [json.dumps(x | {"time_ns": zero + x.get("raw_ns", 0)}) for x in self.events]
        if lines[1:]:
            (parent / "ge_prof_1000_P.jsonl").write_text("\n".join(lines))
        return super().write(parent).parent


@pytest.mark.parametrize("known_by", ["run marks", "journal"])
def test_models_loaded_without_their_graphs_get_their_tasks(tmp_path, known_by):
    folder = Ge(began_ms=100)
    for model_id, name in ((1, "det"), (2, "cls")):
        folder.load(20 * model_id, model_id, 10 + model_id, has_graph=False)
        folder.model_name(101 * MS, model_id, name)
        if known_by == "journal":
            folder.journal(20 * model_id - 5, 20 * model_id + 5, model_id, name)
        for ms in range(200 + 10 * model_id, 300, 40 // model_id):
            folder.run(ms, model_id, 10 + model_id, is_marked=known_by == "run marks")
    summary = report(folder.write(tmp_path))
    assert {name: tasks for name, (tasks, _) in models(summary).items()} == {"det": 6, "cls": 8}
    assert ["only their kernels' names" in text for text in summary["warnings"]] == [True, True]


def test_tasks_that_could_be_either_of_two_models_are_given_to_neither(tmp_path):
    folder = Ge(began_ms=100)
    for model_id in (1, 2):
        folder.load(20 * model_id, model_id, 10 + model_id, has_graph=False)
        folder.run(200, model_id, 10 + model_id)
    assert models(report(folder.write(tmp_path)))[None] == (4, None)


@pytest.mark.parametrize("has_journal", [False, True])
def test_a_dynamic_model_and_its_static_parts_are_one_model_with_one_load(tmp_path, has_journal):
    folder, name = Ge(), "det" if has_journal else "graph"
    folder.span(ACL, 0x20001, 10 * MS, 90 * MS)
    folder.load(20, 1, 11), folder.load(30, 2, 12)
    if has_journal:
        folder.journal(10, 90, DYNAMIC, name)
    folder.run(200, DYNAMIC, 11, 12)
    summary = report(folder.write(tmp_path))
    assert models(summary) == {name: (4, 4 * MS)}
    assert [x["model"] for x in summary["executions"]] == [name]
    loads = [(x["model"], x["model_id"], x["duration_ns"]) for x in summary["loads"]]
    assert loads == [(name, DYNAMIC, 80 * MS)]


def test_a_late_capture_counts_whole_runs_and_no_repeated_launch(tmp_path):
    folder = Ge(began_ms=100)
    folder.load(20, 1, 11)
    for ms in range(110, 160, 10):
        folder.run(ms, 1, 11, is_marked=110 < ms < 150)
    summary = report(folder.write(tmp_path))
    assert (models(summary), launches(summary)) == ({"graph": (10, 2 * MS)}, 0)
    assert "GE's part alone" in summary["loads"][0]["note"] and summary["warnings"] == []
    cut = read(tmp_path, until=WALL_US * 1000 + 30 * MS + MS // 2)
    assert models(summarise(cut)) == {"graph": (5, 2 * MS)}


def test_a_loaded_model_that_never_ran_is_no_loss(tmp_path):
    folder = Ge(began_ms=100)
    folder.load(20, 1, 11)
    folder.add_device("stars_soc.data", b"")
    assert report(folder.write(tmp_path))["warnings"] == []

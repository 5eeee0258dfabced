"""The report's findings, and what `diff` says of the devices."""

import json
import struct

import jsonschema
import pytest

from device_work import HCCS, TICKS_PER_US, Folder, Step
from ge_prof.cli._views.findings.ranked import findings
from helpers import ROOT, report
from prof_folders import ACL, LOAD, MODEL, RUNTIME

CORE, AI_CPU, VECTOR = 0, 1, 2
CALLS = [
    "aclrtSynchronizeStream",
    "aclrtMalloc",
    "aclopCompileAndExecute",
    "aclnnAdd",
    "aclrtMemcpy",
]
EVENTS = "0x416,0x417,0x9,0x302,0xc,0x303,0x54,0x55"


class Busy(Folder):
    """Operators follow one another, each launched a microsecond before it starts."""

    def __init__(self, **options):
        super().__init__(**options)
        self.now, self.cores, self.aging = 100, (20, 40), True
        self.types |= {(ACL, 0x30001 + n): name for n, name in enumerate(CALLS)}
        self.settings["ai_core_profiling_events"] = EVENTS

    def op(self, kind, us, name=None, engine=CORE, blocks=20, mac=None, mte2=0):
        name, task, sent_ns = name or kind.lower(), self.new_task(), self.now * 1000 - 1001
        self.launch(sent_ns, 1, task, name)
        if kind:
            self.node(sent_ns + 3, name, kind, engine, blocks)
        self.ran(1, task, self.now, self.now + us)
        if mac is not None:
            times = self.now * TICKS_PER_US, (self.now + us) * TICKS_PER_US
            self.counters(40, 1, task, 0, 100, [mac, 0, 10, 10, mte2, 0, 1, 0], times)
        self.now += us

    def healthy(self):
        self.op("Conv2D", 500, mac=90, mte2=85), self.op("Relu", 40, engine=VECTOR, blocks=40)
        self.op("TransData", 20), self.op("MatMul", 440, blocks=40)
        return self

    def call(self, name, begin_us, end_us, thread=1):
        self.thread, own = thread, self.thread
        self.span(
            ACL, 0x30001 + CALLS.index(name), *((self.now + x) * 1000 for x in (begin_us, end_us))
        )
        self.thread = own

    def pause(self, us):
        self.now += us
        return self

    def clock(self, mhz):
        change = struct.pack("<IIQI", 1, 0, self.now * TICKS_PER_US, mhz)
        self.add_device("lpmFreqConv.data", change.ljust(888, b"\0"))


def found(folder, tmp_path):
    return [(x["kind"], x["duration_ns"] / 1000) for x in findings(report(folder.write(tmp_path)))]


def test_a_healthy_capture_has_none_though_it_starts_and_ends_slowly(tmp_path, cli):
    folder = Busy()
    folder.call("aclrtMalloc", 0, 50_000), folder.clock(800), folder.pause(60_000).clock(1000)
    folder.healthy().pause(20).healthy().call("aclrtMalloc", 0, 50_000), folder.clock(800)
    assert found(folder, tmp_path) == []
    assert "Findings" not in cli("report", ".").stdout


def test_they_open_the_report_in_the_order_of_the_time_at_stake(tmp_path, cli):
    folder = Busy().healthy()
    (
        folder.op("Transpose", 280),
        folder.op("Where", 700, "<b>x", AI_CPU),
        folder.pause(500).healthy(),
    )
    assert found(folder, tmp_path) == [("ai_cpu", 700), ("idle", 500), ("conversions", 320)]
    summary = json.loads(cli("report", ".", "--json", "--html", "a.html").stdout)
    jsonschema.validate(summary, json.loads((ROOT / "ge_prof/schemas/report.json").read_text()))
    words = "Tasks on the AI CPU take 700 µs, 23% of operator time: "
    assert summary["findings"][0]["text"].startswith(words)
    assert cli("report", ".").stdout.splitlines()[1].startswith(words)
    assert f"{words}&lt;b&gt;x" in (tmp_path / "a.html").read_text()
    assert {"type": "Conv2D", "engine": "AI_CORE", "total_ns": 10**6, "count": 2} in summary[
        "op_types"
    ]


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ({"kind": "Softmax", "us": 1000}, [("operator_type", 1000)]),
        ({"kind": "MatMul", "us": 5000, "name": "large"}, []),
        (
            {"kind": None, "us": 200, "name": "aclnnCat_TransposeAiCore_Transpose"},
            [("conversions", 220)],
        ),
        ({"kind": "MatMul", "us": 1000, "name": "thin", "mac": 15, "mte2": 90}, [("pipe", 750)]),
        ({"kind": "MatMul", "us": 1000, "name": "mixed", "mac": 15, "mte2": 70}, []),
        ({"kind": "MatMul", "us": 1000, "name": "few", "blocks": 5}, [("idle_cores", 750)]),
        ({"kind": "MatMul", "us": 1000, "name": "odd", "blocks": 30}, [("idle_cores", 250)]),
        ({"kind": "Conv2D", "us": 1000, "name": "half", "engine": VECTOR}, [("idle_cores", 500)]),
    ],
)
def test_an_operator_that_wastes_time(tmp_path, operator, expected):
    (folder := Busy().healthy()).op(**operator)
    assert found(folder, tmp_path) == [(x, pytest.approx(us, rel=1e-3)) for x, us in expected]


def test_a_fall_in_frequency_while_operators_run(tmp_path):
    folder = Busy().healthy()
    folder.clock(600), folder.healthy().clock(1000), folder.healthy()
    assert found(folder, tmp_path) == [("frequency", 400)]


@pytest.mark.parametrize(
    ("call", "expected", "launch_us"),
    [
        (("aclrtSynchronizeStream", -500, 900), [("synchronisation", 1000)], 99),
        (("aclrtSynchronizeStream", -500, 900, 2), [("synchronisation", 1000)], 99),
        (("aclrtSynchronizeStream", -500, 1500, 2), [("idle", 1000)], 999),
        (("aclrtMalloc", 50, 950), [("allocation", 900)], 999),
        (("aclopCompileAndExecute", 100, 1010), [("compile", 899)], 999),
        (("aclopCompileAndExecute", 100, 1010, 2), [("idle", 1000)], 999),
        (("aclrtMemcpy", 50, 950), [("blocking_copy", 900)], 999),
        (("aclnnAdd", 50, 950), [("idle", 1000)], 999),
    ],
)
def test_idle_time_is_blamed_on_the_call_that_held_the_launch_back(
    tmp_path, call, expected, launch_us
):
    (folder := Busy().healthy()).call(*call)
    assert found(folder.pause(1000).healthy(), tmp_path) == expected
    (device,) = report(tmp_path)["devices"]
    assert (device["free_launch_ns"], device["free_other_ns"]) == (
        launch_us * 1000,
        (1000 - launch_us) * 1000,
    )


def test_a_gap_has_the_calls_of_every_thread_and_each_at_one_level(tmp_path):
    folder = Busy().healthy()
    folder.types[RUNTIME, 1001], folder.thread = "StreamSynchronize", 2
    folder.span(RUNTIME, 1001, (folder.now + 1) * 1000, (folder.now + 800) * 1000)
    folder.thread = 1
    folder.call("aclrtSynchronizeStream", 0, 880, thread=2), folder.call("aclnnAdd", 900, 950)
    gap = report(folder.pause(1210).healthy().write(tmp_path))["devices"][0]["gaps"][0]
    assert [tuple(x.values()) for x in gap["calls"]] == [
        ("aclrtSynchronizeStream", 880_000, 2),
        ("aclnnAdd", 50_000, 1),
    ]


def test_one_name_on_the_ai_cpu_and_on_a_core_has_two_rows(tmp_path, cli):
    folder = Busy()
    folder.op("Relu", 100), folder.op("Relu", 300, engine=AI_CPU), folder.write(tmp_path)
    for section in ("ops", "op_types"):
        rows = [(x["engine"], x["total_ns"]) for x in report(tmp_path)[section]]
        assert rows == [("AI_CPU", 300_000), ("AI_CORE", 100_000)]
    changes = json.loads(cli("diff", ".", ".", "--json").stdout)["changes"]
    assert {x["measure"] for x in changes} == {"operator relu", "operator relu (AI CPU)"}


def test_a_real_capture_whose_time_is_on_the_ai_cpu(shared):
    found = findings(report(shared / "data/device-captures/910b-pypto-aicpu"))
    (finding,) = (x for x in found if x["kind"] == "ai_cpu")
    assert "67% of operator time" in finding["text"]
    assert finding["duration_ns"] == pytest.approx(2.04e6, rel=0.01)  # the cores work in the rest


@pytest.mark.parametrize(
    ("computes", "idles", "words"),
    [
        (100, 0, "it computes for 400 µs longer"),
        (0, 100, "it is idle for 400 µs longer"),
        (10, 0, None),
    ],
)
def test_a_rank_that_is_slow_though_long_collectives_hide_its_lag(tmp_path, computes, idles, words):
    for rank in range(3):
        folder, is_slow = Busy(pid=100 + rank, device=rank), rank == 1
        for step in range(4 + (rank == 2)):
            folder.now = 100 + 4000 * step
            folder.op("MatMul", 1000 + computes * is_slow)
            steps = [Step("Memcpy", folder.now + idles * is_slow, 4100 + 4000 * step, 1000, HCCS)]
            folder.collective(folder.now * 1000 - 500, "hcom_allReduce_", steps, rank)
        folder.write(tmp_path)
    texts = [x["text"] for x in findings(report(tmp_path)) if x["kind"] == "slow_rank"]
    assert [words in text and "rank 1 (device 1 of pid 101)" in text for text in texts] == [
        True
    ] * bool(words)


def static_model(name, operators, runs):
    folder, now = Folder(), 100
    folder.model_name(10, 1, name), folder.span(MODEL, LOAD, 5, 5000, 1)
    for task, (op, kind, _) in enumerate(operators):
        folder.launch(1000 + 10 * task, 1, task, op, kind)
    for run in range(runs):
        folder.keypoint(0, run + 1, 1, now * TICKS_PER_US - 1)
        for task, (_, _, us) in enumerate(operators):
            folder.ran(1, task, now, now := now + us)
        folder.keypoint(1, run + 1, 1, now * TICKS_PER_US + 1)
        now += 10
    return folder


def test_diff_compares_a_run_of_models_that_have_no_name_in_common(tmp_path, cli):
    static_model("a", [("conv", "Conv2D", 100), ("cast", "Cast", 5)], 2).write(tmp_path / "old")
    new = [("conv", "Conv2D", 120), ("t1", "Transpose", 30), ("t2", "Transpose", 30)]
    static_model("b", new, 10).write(tmp_path / "new")
    devices = json.loads(cli("diff", "old", "new", "--json").stdout)["devices"]
    assert [tuple(x.values()) for x in devices["times"]] == [
        ("computing", 105_000, 180_000),
        ("idle", 5000, 9000),
    ]
    assert list(devices["types"][0].values()) == ["Transpose", "AI_CORE", 0, 0, 2, 60_000]
    assert [[x["name"] for x in devices[f"{key}operators"]] for key in ("", "new_", "gone_")] == [
        ["conv"],
        ["t1", "t2"],
        ["cast"],
    ]
    shown = cli("diff", "old", "new")
    assert shown.returncode == 0 and "Operators that are gone, in one run" in shown.stdout
    assert cli("diff", "old", "new", "--fail-over", "20%").returncode == 1  # it judged nothing


def test_diff_compares_whole_captures_where_no_runs_are_marked(tmp_path, cli):
    Busy().healthy().write(tmp_path / "old"), Busy().healthy().healthy().write(tmp_path / "new")
    devices = json.loads(cli("diff", "old", "new", "--json").stdout)["devices"]
    assert devices["per"] == "device"
    assert {(x["old_count"], x["new_count"]) for x in devices["operators"]} == {(1, 2)}
    assert cli("diff", "old", "new", "--fail-over", "20%").returncode == 0

"""`ge-prof diff` tells a regression from noise."""

import json
import random

import pytest

import ge_prof
from ge_prof.cli import main
from prof_folders import EXECUTE, LOAD, MODEL, ProfFolder


def run(parent, pid=1, load=1, execute=1, failed=0, count=20, ops=()):
    """`load` and `execute` scale 100 ms and 1 ms. Each of `ops` is an operator's ticks."""
    folder = ProfFolder(pid=pid)
    folder.span(MODEL, LOAD, pid, pid + int(load * 10**8), 1)
    folder.model_name(20, 1, "det")
    for number in range(1, count + 1):
        begin = number * 10**10
        folder.span(MODEL, EXECUTE, begin, begin + int(execute * 10**6), 1)
        if number <= failed:
            folder.failure(begin - 5, begin + 10**9, 1, "code 5")
    for task, ticks in enumerate(ops):
        folder.launch(30 + 10 * task, 2, task, f"op{task}", "Conv2D")
        folder.task(2, task, 10**9, 10**9 + ticks)
    folder.write(parent)


@pytest.fixture
def gate(tmp_path, capsys):
    def judge(folder=tmp_path):
        status = main(["diff", f"{folder}/old", f"{folder}/new", "--fail-over", "20%", "--json"])
        return status, json.loads(capsys.readouterr().out)

    return judge


@pytest.mark.parametrize(("slowdown", "failures"), [(1, range(2)), (1.6, range(18, 21))])
def test_five_noisy_runs_a_side(tmp_path, gate, slowdown, failures):
    dice, failed = random.Random(7), 0
    for trial in (tmp_path / str(number) for number in range(20)):
        for side, scale in (("old", 1), ("new", slowdown)):
            for pid in range(1, 6):
                run(trial / side, pid, dice.gauss(1, 0.12), scale * dice.gauss(1, 0.12))
        failed += gate(trial)[0]
    assert failed in failures


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ([1], [1.1], "unchanged"),
        ([1], [1.5], "regressed"),
        ([1, 1.2], [4], "regressed"),
        ([1, 1.5, 0.7], [1.3, 0.9, 1.9], "inconclusive"),
        ([1, 1.1, 0.9, 1.2, 1], [1.3, 1.4, 1.3, 1.4, 30], "regressed"),
        ([1, 1.1, 0.9], [0.5, 0.6, 0.4], "improved"),
    ],
)
def test_only_a_regression_fails_it(tmp_path, gate, old, new, verdict):
    for side, scales in (("old", old), ("new", new)):
        for pid, scale in enumerate(scales, 1):
            run(tmp_path / side, pid, execute=scale)
    status, result = gate()
    (change,) = (c for c in result["changes"] if c["measure"] == "execution p50")
    assert (change["verdict"], status) == (verdict, verdict == "regressed")
    assert change["new_samples_ns"] == sorted(int(scale * 10**6) for scale in new)


@pytest.mark.parametrize(("old", "new", "status"), [(1, 1.8, 0), (0.05, 0.2, 0), (1, 3, 1)])
def test_one_load_fails_it_only_by_a_wide_margin(tmp_path, gate, old, new, status):
    run(tmp_path / "old", load=old), run(tmp_path / "new", load=new)
    assert gate()[0] == status


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (0, 1, "regressed"),
        (0, 100, "regressed"),
        (5, 30, "regressed"),
        (5, 6, "inconclusive"),
        (5, 2, "unchanged"),
    ],
)
def test_a_rise_in_failed_executions_fails_it(tmp_path, gate, old, new, verdict):
    run(tmp_path / "old", failed=old, count=100), run(tmp_path / "new", failed=new, count=100)
    status, result = gate()
    assert (result["failures"][0]["verdict"], status) == (verdict, verdict == "regressed")


def test_where_runs_are_not_marked_it_compares_the_heavy_operators(tmp_path, gate):
    run(tmp_path / "old", ops=[1000, 1000, 1]), run(tmp_path / "new", ops=[1000, 2000, 9])
    verdicts = {c["measure"]: c["verdict"] for c in gate()[1]["changes"] if "oper" in c["measure"]}
    assert verdicts == {"operator op0": "unchanged", "operator op1": "regressed"}


def test_the_terminal_shows_runs_and_their_spread(tmp_path, cli):
    for pid, scale in enumerate([0.9, 1, 1.1], 1):
        run(tmp_path / "old", pid, execute=scale), run(tmp_path / "new", pid, execute=2 * scale)
    lines = [" ".join(line.split()) for line in cli("diff", "old", "new").stdout.splitlines()]
    assert "det execution p50 1.00 ms 3 ±10% 2.00 ms 3 ±10% +100.0% REGRESSED" in lines


def load_five_times(output, failures):
    with ge_prof.profiling({"profiler": {"switch": "on", "output": output}}):
        for number in range(5):
            with ge_prof.model_load(name="det") as load:
                load.code = int(number < failures)
        ge_prof.report_model_load(9, "other")
        with ge_prof.execute(9):
            pass


def test_a_model_that_sometimes_failed_to_load_and_now_always_does(isolated, gate):
    isolated(load_five_times, "old", 1), isolated(load_five_times, "new", 5)
    assert gate()[1]["newly_failing"] == {"det": "code 1"}

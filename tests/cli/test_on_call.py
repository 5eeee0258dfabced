"""What `slow`, `report` and `export` make of kept requests, for someone on call."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ge_prof
from browser import opened
from helpers import OFF, report, wait_until
from isolation import call, command
from monitored import end_minute, pretend, step_to_minute, totals

pytestmark = pytest.mark.xdist_group("on call")
ROUTES = [f"GET /crowded/{number}" for number in range(8)]


def have_incidents():
    lock = threading.Lock()

    def queue_up(number):
        with ge_prof.request(ROUTES[0], f"q{number}"), lock:
            pass

    def rarely():
        time.sleep(0.3)

    rarely.__code__ = rarely.__code__.replace(co_name="rarely<b>\x1b")
    with ge_prof.profiling(OFF, monitor=True), ThreadPoolExecutor(12) as pool:
        for route in [*ROUTES, "POST /rare"] * 50:
            pretend(route, 0.001)
        with lock:
            pool.map(queue_up, range(12))
            time.sleep(0.8)
        with ge_prof.request("POST /rare", "lone"):
            rarely()


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    folder = tmp_path_factory.mktemp("on_call")
    call(have_incidents, cwd=folder)

    def run(name, *more):
        return command([name, "prof", *more], cwd=folder)

    run.folder = folder
    return run


def test_a_burst_is_one_row_with_its_count_and_json_has_each(cli):
    rows = cli("slow").stdout.splitlines()
    (burst,) = (row for row in rows if "in queue_up (" in row)
    assert re.search(r"\[3 like it examined, of 12 slow, from", burst)
    assert " lone " in rows[1] and len(rows) <= 20
    listed = json.loads(cli("slow", "--json").stdout)["requests"]
    assert len([x for x in listed if x["id"].startswith("q")]) == 3


def test_one_request_in_full(cli):
    lines = cli("slow", "--id", "lone").stdout.splitlines()
    assert " lone " in lines[0] and "\x1b" not in "".join(lines)
    functions = [line.split()[0] for line in lines if f"({__file__}:" in line]
    assert functions[:2] == ["have_incidents", "rarely<b>?"]
    missing = cli("slow", "--id", "nobody")
    assert (missing.returncode, missing.stdout) == (1, "")
    assert 'no request with the id "nobody" was kept' in missing.stderr


@pytest.mark.parametrize("route", ["POST /rare", " /rare"])
def test_a_route_with_its_method_or_without(cli, route):
    listed = json.loads(cli("slow", "--route", route, "--json").stdout)["requests"]
    assert {request["route"] for request in listed} == {"POST /rare"}


def test_an_unknown_route_is_answered_with_those_that_there_are(cli):
    done = cli("slow", "--route", "/rar")
    assert done.returncode == 1 and "POST /rare" in done.stderr


def test_totals_by_cause_and_line(cli):
    first, *rest = json.loads(cli("slow", "--causes", "--json").stdout)["causes"]
    assert (first["cause"], first["requests"], first["routes"]) == ("code", 3, ROUTES[:1])
    assert first["line"].startswith("queue_up (test_on_call.py:") and first["duration_ns"] > 1.5e9
    assert any(str(one["line"]).startswith("rarely") for one in rest)
    assert "in queue_up (" in cli("slow", "--causes").stdout.splitlines()[1]


def test_speedscope_has_a_profile_for_each_route(cli):
    assert cli("export", "--format", "speedscope", "-o", "out.json").returncode == 0
    document = json.loads((cli.folder / "out.json").read_text())
    frames, (crowded, rare) = document["shared"]["frames"], document["profiles"]
    assert (crowded["name"], rare["name"], rare["type"]) == (ROUTES[0], "POST /rare", "sampled")
    assert 1e8 < sum(rare["weights"]) == rare["endValue"] and len(rare["weights"]) == len(
        rare["samples"]
    )
    heaviest = max(zip(rare["weights"], rare["samples"]))[1]
    assert [frames[number]["name"] for number in heaviest[-2:]] == ["rarely<b>?", "(waiting)"]


@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_has_a_flame_graph_for_each_route(cli, width):
    cli("report", "--html", "page.html")
    with opened(cli.folder / "page.html", width) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".flame").count() == 2
        box = page.locator(".flame button", has_text="rarely<b>").first
        assert box.bounding_box()["width"] > width / 2
        box.click()
        assert "test_on_call.py:" in page.locator("output").last.text_content()


def serve_minutes(medians, loads_in):
    step_to_minute()
    began_ns = time.time_ns()
    ge_prof.init(OFF, monitor=True)
    ge_prof.report_model_load(1, "first")
    wait_until(totals)
    for minute, seconds in enumerate(medians):
        if minute == loads_in:
            ge_prof.report_model_load(2, "next")
        for number in range(30):
            pretend("/moved", seconds), pretend("/noisy", 0.01 + number % 5 * minute / 1000)
        end_minute()
    ge_prof.deinit()
    return began_ns


@pytest.mark.parametrize(
    ("medians", "loads_in", "words"),
    [
        ([0.01, 0.01, 0.03, 0.03], 2, "loaded next at"),
        ([0.01, 0.03], None, "No model was loaded just before"),
        ([0.01, 0.03, 0.01], 1, None),
    ],
)
def test_a_median_that_has_shifted_and_stayed(
    isolated, preload, tmp_path, medians, loads_in, words
):
    began_ns = isolated(
        serve_minutes, medians, loads_in, env={"LD_PRELOAD": preload("stepped_clock")}
    )
    shifts = report(tmp_path)["shifts"]
    assert [shift["name"] for shift in shifts] == ["/moved"] * bool(words)
    if words:
        assert (shifts[0]["before_ns"], shifts[0]["after_ns"]) == pytest.approx(
            (1e7, 3e7), rel=0.05
        )
        assert abs(shifts[0]["since_ns"] - began_ns - medians.index(0.03) * 6e10) <= 6e10
        assert words in " ".join(command(["report", "prof"], cwd=tmp_path).stdout.split())

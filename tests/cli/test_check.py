"""`ge-prof check`: what would happen on this machine, and model files."""

import json
import os
from pathlib import Path

import pytest

from helpers import OFF, ON
from om_files import write_om


@pytest.fixture
def check(cli, tmp_path):
    """Checks a config, and returns the exit status and the file's entry."""

    def run(config, *flags, **options):
        (tmp_path / "acl.json").write_text(json.dumps(config, indent=1))
        done = cli("check", "acl.json", "--json", *flags, **options)
        return done.returncode, json.loads(done.stdout)["files"][0]

    return run


def test_it_says_what_would_happen_and_creates_nothing(check, cli, tmp_path):
    status, result = check(ON)
    machine = result["machine"]
    assert (status, result["problems"], machine["on"]) == (0, [], True)
    assert machine["collector"]["name"] == "embedded"
    assert "ASCEND_HOME_PATH is not set" in machine["collector"]["note"]
    assert machine["output"]["path"] == str(tmp_path / "prof")
    assert machine["output"]["free_bytes"] > 0
    assert f"{tmp_path / 'prof'} (will be made; writable" in cli("check", "acl.json").stdout
    assert os.listdir(tmp_path) == ["acl.json"]


@pytest.mark.parametrize(("config", "why"), [({}, 'no "profiler"'), (OFF, '"switch" is not on')])
def test_it_says_why_profiling_is_off(check, config, why):
    status, result = check(config)
    assert (status, result["machine"]["on"]) == (0, False)
    assert why in result["machine"]["why"]


@pytest.mark.parametrize("output", ["acl.json/below", "/proc/prof", "x" * 300])
def test_an_unusable_output_is_a_finding(check, output):
    status, result = check({"profiler": {"switch": "on", "output": output}})
    assert (status, result["machine"]["output"]["writable"]) == (1, False)


@pytest.mark.parametrize(
    ("variant", "name", "inert"),
    [
        ("full", "cann", False),
        ("nano", "cann-nano", False),
        ("full without libprofimpl.so", "cann", True),
    ],
)
def test_it_names_canns_collector_and_whether_it_is_inert(
    check, standins, tmp_path, variant, name, inert
):
    cann = standins.cann(variant, tmp_path / "violations")
    status, result = check(ON, env=cann.environment(), fresh=True)
    collector = result["machine"]["collector"]
    assert (collector["name"], collector["library"]) == (name, str(cann.library))
    assert (collector["inert"], status) == (inert, int(inert))
    assert os.listdir(tmp_path) == ["acl.json"]


def test_a_missing_collector_is_a_finding(check):
    status, result = check(ON | {"ge_prof": {"collector": "cann"}})
    assert (status, result["machine"]["collector"]["name"]) == (1, None)


def test_the_flag_judges_for_nano(check):
    config = {"profiler": {"switch": "on", "output": "prof", "task_trace": "l0"}}
    assert (check(config)[0], check(config, "--nano")[0]) == (1, 0)
    assert "even with the switch off" in check(OFF, "--nano")[1]["problems"][0]["message"]


def test_the_schema_adds_what_the_reader_lets_pass(check):
    status, result = check(ON | {"ge_prof": {"attach": "no"}})
    (problem,) = result["problems"]
    assert (status, problem["line"], problem["column"], problem["kind"]) == (0, 7, 3, "advice")


def test_text_from_the_file_cannot_work_the_terminal(cli, tmp_path):
    (tmp_path / "acl.json").write_text('{"profiler": {"switch": "\\u001b[2J"}}')
    assert '"\\x1b[2J"' in cli("check", "acl.json").stdout


def test_models_are_told_by_their_suffix_or_their_header(cli, tmp_path):
    whole = write_om(tmp_path / "whole", name=b"det").read_bytes()
    (tmp_path / "cut.om").write_bytes(whole[:-1])
    (tmp_path / "lfs.om").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "page.om").write_text("<html>404</html>")
    done = cli("check", "whole", "cut.om", "lfs.om", "page.om", "none.om", "--json")
    files = json.loads(done.stdout)["files"]
    assert [file["state"] for file in files] == [
        "whole",
        "cut_short",
        "lfs_pointer",
        "not_om",
        "unreadable",
    ]
    assert (files[0]["name"], files[0]["soc"], files[0]["size"]) == (
        "det",
        "Ascend310P3",
        len(whole),
    )
    assert (done.returncode, cli("check", "whole").returncode) == (1, 0)
    assert "git lfs pull" in cli("check", "lfs.om").stdout


def test_it_mentions_that_some_builds_refuse_task_time(cli, tmp_path):
    for collector, mentions in (("auto", True), ("embedded", False)):
        config = {
            "profiler": {"switch": "on", "task_time": "l0"},
            "ge_prof": {"collector": collector},
        }
        (tmp_path / "acl.json").write_text(json.dumps(config))
        done = cli("check", "acl.json")
        assert done.returncode == 0
        assert ('some builds of CANN refuse "task_time"' in done.stdout) == mentions


def test_the_readmes_config_gives_no_warning(cli, tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    (tmp_path / "acl.json").write_text(readme.split("```json")[1].split("```")[0])
    done = cli("check", "acl.json")
    assert done.stdout.startswith("acl.json: The file is valid.\n") and done.stderr == ""

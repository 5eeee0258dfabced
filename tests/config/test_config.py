"""The config reader takes acl.json as people write it, and names the cause where it cannot."""

import csv
import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ge_prof
from ge_prof._in_process.describe import describe_config, describe_config_bytes, first_error
from helpers import ROOT, captures, logged

SAMPLES = ROOT / "tests/data/acl-json"
TABLE = list(csv.DictReader((SAMPLES / "expected.tsv").read_text().splitlines(), delimiter="\t"))
CLEAN = """{
  "profiler": {
    "switch": "on",
    "output": "/prof/性能 1",
    "task_time": "l0",
    "aic_metrics": "Memory",
    "aicpu": "off",
    "storage_limit": "2000MB",
    "dvpp_freq": 50,
    "host_sys": "cpu,mem"
  }
}
"""
# The bytes, and whether acl.init takes them too.
SAME_AS_CLEAN = {
    "clean": (CLEAN.encode(), True),
    "BOM and CRLF": (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), True),
    "escapes": (json.dumps(json.loads(CLEAN)).replace("/", "\\/").encode(), True),
    "an escaped key": (CLEAN.replace("profiler", "pro\\u0066iler").encode(), True),
    "a bare size": (CLEAN.replace('"2000MB"', "2000").encode(), True),
    "UTF-16LE": (("\ufeff" + CLEAN).encode("utf-16-le"), False),
    "UTF-16BE": (("\ufeff" + CLEAN).encode("utf-16-be"), False),
    "GBK comments": (CLEAN.encode().replace(b",\n", ', # 开关 "\n'.encode("gbk")), False),
    "// with CR": (CLEAN.replace("\n", " // it's {\r").encode(), False),
    "/* */": (CLEAN.replace(": ", "/* \n * é */:").encode(), False),
    "trailing commas": (CLEAN.replace("\n  }", ",\n  },").encode(), False),
    "odd spaces": (CLEAN.replace("  ", "\xa0\u3000").encode(), False),
    "capitals": (CLEAN.upper().replace("/PROF/", "/prof/").encode(), False),
    "stray spaces": (CLEAN.replace('"switch": "on"', '" switch": "on "').encode(), False),
    "booleans": (CLEAN.replace('"on"', "true").replace('"off"', "False").encode(), False),
    "a number as text": (CLEAN.replace("50", '" 50"').encode(), False),
    "gigabytes": (CLEAN.replace("2000MB", "2 GB").encode(), False),
    "a fraction": (CLEAN.replace("2000MB", "2.0004g").encode(), False),
    "a JSON list": (CLEAN.replace('"cpu,mem"', '["cpu", "mem"]').encode(), False),
    "a blank old key": (CLEAN.replace('"aicpu"', '"result_path": "", "aicpu"').encode(), False),
    "a spaced list": (CLEAN.replace("cpu,mem", "cpu, mem,").encode(), False),
    "task_trace": (CLEAN.replace("task_time", "task_trace").encode(), False),
    "old keys": (
        CLEAN.replace('"output"', '"device_id": "0", "result_path"')
        .replace("aic_metrics", "ai_core_metrics")
        .encode(),
        False,
    ),
}
ERRORS = {
    '{\n "profiler": {“switch”: "on"}}': ":2:15: a curly quote",
    '{"profiler": {"switch": "on”, "output": "x"}}': ":1:28: a curly quote",
    '{"profiler": {"switch": "on”\n}}': ":1:28: a curly quote",
    '{"性能": 1，"b": 2}': ":1:9: a full-width ，",
    "{'profiler': {}}": ":1:2: a single quote",
    '{\r\n\r\n"a": 1 "b": 2}': ":3:8: this is not valid JSON; a comma",
    '{"profiler": {"switch": on}}': ":1:25: text without quotes",
    '{"profiler": {"output": "C:\\prof"}}': ":1:28: this backslash",
    '{"profiler": {"output": "a\\u0000b"}}': "holds a NUL",
    '{"profiler": {"output": ["a"]}}': '"output" cannot be a list',
    '{"profiler": {"task_time": "l9"}}': "use one of on, off, l0",
    '{"profiler": {"dvpp_freq": "fast"}}': "use a whole number",
    '{"profiler": {"storage_limit": "0MB"}}': "a size such as",
    '{"profiler": null}': "must be an object",
    '{"ge_prof": {"collector": "embeded"}}': 'did you mean "embedded"',
    '{"ge_prof": {"watch": "sometimes"}}': "use true or false",
    "{} /* open": ":1:4: this comment never ends",
    "{}\n{}": ":2:1: more text follows",
    "[]": "not a JSON object",
    "[" * 200_000: ":1:65: nested past the depth limit of 64",
}
MISLEADING = {
    '{"profiler_config": {}}': 'did you mean "profiler"',
    '{"profiler": {"switch": "on", "output": " /data"}}': "retype the path",
    '{"profiling": {"switch": "on"}}': 'did you mean "profiler"',
    '{"dump": {"profiler": {"switch": "on"}}}': "move it to the top level",
    '{"switch": "on"}': 'put it inside "profiler"',
    '{"profiler": {"output": "x"}}': 'has no "switch"',
    '{"profiler": {"swtich": "on"}}': 'did you mean "switch"',
    '{"profiler": {"switch": "on", "switch": "off"}}': '"off" wins',
    '{"profiler": {"switch": "on", "watch": true}}': 'move it into "ge_prof"',
    '{"ge_prof": {"jurnal": "x"}}': 'did you mean "journal"',
}

texts = st.text(st.characters(exclude_categories=["Cs"]), max_size=12)
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
documents = st.recursive(
    scalars | texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=15
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def messages(config, dialect="full"):
    return [finding["message"] for finding in config["findings"] if finding[dialect]]


def init_outcome(path):
    try:
        return "records" if ge_prof.init(path).recording and captures_exist() else "off"
    except ge_prof.ConfigError:
        return "ConfigError"


def captures_exist():
    return bool(captures(Path(ge_prof.status().output).parent))


@pytest.mark.parametrize("row", TABLE, ids=[row["file"] for row in TABLE])
def test_the_samples_give_their_expected_results(row, isolated, cli):
    checked = cli("check", SAMPLES / row["file"])
    assert checked.returncode == int(row["check_status"])
    assert row["check_says"] in checked.stdout.replace(str(SAMPLES / row["file"]), "")
    assert isolated(init_outcome, SAMPLES / row["file"]) == row["init"]


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name):
    content, acl_takes_it = SAME_AS_CLEAN[name]
    config = describe_config_bytes(content)
    assert config["on"]
    assert config["given"]["full"] == json.loads(CLEAN)["profiler"]
    assert (messages(config) == []) == acl_takes_it


def test_nano_gets_strings_in_its_own_spelling_and_only_its_own_keys():
    config = describe_config_bytes(CLEAN.replace('"aicpu": "off"', '"novel": [1, true]').encode())
    assert config["given"]["nano"] == {
        "switch": "on",
        "output": "/prof/性能 1",
        "task_trace": "l0",
        "aic_metrics": "Memory",
        "novel": "[1,true]",
    }
    assert config["given"]["full"]["novel"] == [1, True]
    assert any('"dvpp_freq" is left out' in message for message in messages(config, "nano"))


@pytest.mark.parametrize("content", [b"", b" \r\n", b"\xef\xbb\xbf", b"\xff\xfe", b"# nothing"])
def test_a_blank_file_is_off(content):
    config = describe_config_bytes(content)
    assert (first_error("f", config), config["on"]) == (None, False)


@pytest.mark.parametrize("text", ERRORS, ids=range(len(ERRORS)))
def test_an_error_names_its_cause_and_place(text):
    assert ERRORS[text] in first_error("acl.json", describe_config_bytes(text.encode()))


@pytest.mark.parametrize("text", MISLEADING)
def test_a_near_miss_suggests_what_was_meant(text):
    config = describe_config_bytes(text.encode())
    assert first_error("f", config) is None
    assert any(MISLEADING[text] in message for message in messages(config))


def test_every_look_alike_is_listed():
    config = describe_config_bytes('{"a"：1，\n"b": “on”,\n"c": "模，型"}'.encode())
    places = [(finding["line"], finding["column"]) for finding in config["findings"]]
    assert places == [(1, 5), (1, 7), (2, 6), (2, 9)]


def test_acls_own_keys_are_no_near_misses():
    keys = ["dump", "defaultDevice", "err_msg_mode", "max_opqueue_num", "StackSize", "$schema"]
    assert messages(describe_config_bytes(json.dumps(dict.fromkeys(keys, "")).encode())) == []


def test_what_is_not_a_small_text_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "binary").write_bytes(b"\x7fELF\0\0")
    (tmp_path / "gbk").write_bytes('{"profiler": {"output": "性能"}}'.encode("gbk"))
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**40)
    causes = {".": "folder", "fifo": "FIFO", "binary": "binary", "huge": "10 MB", "gbk": "UTF-8"}
    for name, cause in causes.items():
        assert cause in first_error("f", describe_config(tmp_path / name))


def test_the_limits_are_exact():
    full = b'{"profiler": {"switch": "on"}}'.ljust(10 * 2**20)
    assert describe_config_bytes(full)["on"]
    assert "10 MB" in first_error("f", describe_config_bytes(full + b" "))
    deepest = describe_config_bytes(b'{"a":' * 64 + b"1" + b"}" * 64)
    assert first_error("f", deepest) is None
    assert "acl.init's depth limit of 10" in messages(deepest)[0]


def test_a_flood_of_lesser_findings_does_not_hide_an_error():
    text = '{"profiler": {' + '"Switch": "ON",' * 100_000 + '"task_time": "l9"}}'
    assert "l9" in first_error("f", describe_config_bytes(text.encode()))


@pytest.mark.isolated
def test_one_warning_says_that_acl_init_would_refuse_the_file():
    warnings = logged()
    Path("acl.json").write_text('{"profiler": {"Switch": true, "result_path": "p",}} # x')
    assert Path(ge_prof.init("acl.json").output).parent == Path("p").resolve()
    (warning,) = warnings
    assert 'acl.json:1:31: "result_path" is an old key' in warning
    assert warning.endswith("acl.init would refuse this config")


@pytest.mark.isolated(env={"HOME": "home"})
def test_options_override_the_file_and_a_tilde_is_the_home_folder():
    config = {"profiler": {"switch": "on", "output": "~/p"}, "ge_prof": {"collector": "cann"}}
    assert (
        Path(ge_prof.init(config, collector="embedded").output).parent == Path("home/p").resolve()
    )


@pytest.mark.cann("full", "nano")
def test_a_collectors_refusal_names_the_unknown_key(cann):
    with pytest.raises(ge_prof.CollectorError, match='may not know "task_tme"'):
        ge_prof.init(SAMPLES / "unknown-key.json")


@seeded
@given(
    documents, st.booleans(), st.sampled_from([None, 0, "\t"]), st.sampled_from(["utf-8", "utf-16"])
)
def test_the_reader_agrees_with_python_on_valid_documents(document, escaped, indent, encoding):
    text = json.dumps(document, ensure_ascii=escaped, indent=indent)
    assert describe_config_bytes(text.encode(encoding))["document"] == json.loads(text)


@seeded
@given(st.dictionaries(texts, documents, min_size=1, max_size=2), st.data())
def test_a_document_that_is_cut_short_is_an_error(document, data):
    text = json.dumps(document)
    cut = text[: data.draw(st.integers(1, len(text) - 1))]
    assert first_error("f", describe_config_bytes(cut.encode())).startswith("f:1:")

"""The C reader, the schema and the manual say the same about every key."""

import itertools
import json
import re

import jsonschema
import pytest

from ge_prof._in_process.describe import describe_config_bytes, describe_keys
from ge_prof.cli._checks.config import validator
from helpers import ROOT

SCHEMA = json.loads((ROOT / "ge_prof/schemas/config.json").read_text())
READER = describe_keys()
dialects = pytest.mark.parametrize("dialect", ["full", "nano"])


def probes():
    """Every word and bound that either side mentions, their neighbours, and values of each type."""
    schema = json.dumps(SCHEMA["$defs"])
    words = {word for enum in re.findall(r'"enum": (\[.*?\])', schema) for word in json.loads(enum)}
    words |= {w for group in re.findall(r"\(\(([a-z|]+)\)", schema) for w in group.split("|")}
    bounds = {int(number) for number in re.findall(r'imum": (\d+)', schema)}
    for key in READER["keys"]:
        words |= {*(key["full_words"] or "").split(", "), *(key["nano_words"] or "").split(", ")}
        bounds |= {key["least"], key["most"]}
    numbers = [bound + step for bound in bounds for step in (-1, 0, 1)]
    sizes = ["199MB", "200MB", "200", "4294967295MB", "9999999999MB"]
    return [*words, *numbers, *sizes, "ON", "cpu,mem", "a|b", "Custom:0x8", True, [], {}]


def test_the_schema_is_a_valid_schema():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    jsonschema.validate({"profiler": {"task_trace": "l0"}, "dump": {}}, SCHEMA)


@dialects
def test_both_know_the_same_keys(dialect):
    known = {key[dialect] for key in READER["keys"]} - {None}
    assert known == SCHEMA["$defs"][dialect]["properties"].keys()
    assert READER["options"].split(", ") == list(SCHEMA["$defs"]["options"]["properties"])


@dialects
def test_both_take_the_same_values(dialect):
    schema, values, disagreements = validator(dialect), probes(), []
    for key in SCHEMA["$defs"][dialect]["properties"]:
        others = [{}, {"instr_profiling": "on"}] if key == "instr_profiling_freq" else [{}]
        for value, other in itertools.product(values, others):
            document = {"profiler": other | {key: value}}
            findings = describe_config_bytes(json.dumps(document).encode())["findings"]
            refused = any(
                f[dialect] and f["kind"] in ("error", "refused", "doubtful") for f in findings
            )
            if refused == schema.is_valid(document):
                disagreements.append((key, value))
    assert disagreements == []


def test_the_manual_has_every_key_and_option():
    manual = (ROOT / "docs/config.md").read_text()
    keys = {key for part in SCHEMA["$defs"].values() for key in part["properties"]}
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_the_schema_has_every_key_of_the_reference(shared):
    page = (shared / "reference/libprofapi.md").read_text()
    table = page.split('## 7. The "profiler" object')[1].split("\n\n")[2]
    cells = [row.split("|")[1] for row in table.splitlines()[2:]]
    keys = {key for cell in cells for key in re.findall(r"[a-z][a-z0-9_]+", cell)}
    assert keys == {*SCHEMA["$defs"]["full"]["properties"], "task_trace"}

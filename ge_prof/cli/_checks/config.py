"""A config's problems: the C reader's, those under acl.init alone, and the schema's."""

from __future__ import annotations

import json
from collections.abc import Iterator
from importlib import resources
from typing import cast

import jsonschema

from ge_prof._in_process.describe import Description
from ge_prof.cli._checks.acl_init import advice

MAX_MESSAGE = 200


def validator(dialect: str) -> jsonschema.protocols.Validator:
    """The shipped schema, narrowed from either collector to `full` or `nano`."""
    schema = json.loads(resources.files("ge_prof").joinpath("schemas/config.json").read_bytes())
    schema["properties"]["profiler"] = {"$ref": f"#/$defs/{dialect}"}
    return jsonschema.Draft202012Validator(schema)


def _complaints(config: Description, dialect: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each is the path of a key, and what is wrong there."""
    for error in validator(dialect).iter_errors(config.get("document", {})):
        path = tuple(map(str, error.absolute_path))[:2]
        if error.validator == "additionalProperties":
            known = cast(Description, error.schema)["properties"]
            for key in cast(Description, error.instance).keys() - known.keys():
                yield (*path, key), "is not a key in the schema"
        elif path:
            yield path, f"does not fit the schema ({error.message[:MAX_MESSAGE]})"


def problems(config: Description, dialect: str) -> list[Description]:
    """Each has a line, a column, a kind and a message. Line and column are 0 for the whole file."""
    keys = ("line", "column", "kind", "message")
    found = [{key: f[key] for key in keys} for f in config["findings"] if f[dialect]]
    places = {tuple(path): (line, column) for path, line, column in config.get("places", ())}
    for path, message, kind in advice(config, dialect):
        found.append(dict(zip(keys, (*places.get(path, (0, 0)), kind, message))))
    found.sort(key=lambda problem: (problem["line"], problem["column"]))
    if config["left_out"]:
        message = "there are more problems than are listed; mend these and check again"
        return [*found, {"line": 0, "column": 0, "kind": "doubtful", "message": message}]
    if any(problem["kind"] == "error" for problem in found):
        return found
    explained = {problem["line"] for problem in found}
    for path, complaint in _complaints(config, dialect):
        line, column = places.get(path, (0, 0))
        # A value may stand on the line after its key.
        if not {line, line + 1} & explained:
            # acl.init never looks at our options, and the reader has understood them.
            kind = "advice" if path[0] == "ge_prof" else "refused"
            message = f'"{path[-1]}" {complaint}; write it as docs/config.md shows'
            found.append({"line": line, "column": column, "kind": kind, "message": message})
    return sorted(found, key=lambda problem: (problem["line"], problem["column"]))

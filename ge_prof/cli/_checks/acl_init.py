"""Where a config that ge_prof understands would do something else if acl.init were given it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ge_prof._in_process.describe import Description


class Advice(NamedTuple):
    path: tuple[str, ...]  # of the key that it is about
    message: str
    kind: str = "misleading"


def _key(members: dict[str, Any], *names: str) -> str | None:
    """As the file spells it. The last one counts."""
    return next((key for key in reversed(members) if key.strip().lower() in names), None)


def _on_profiler(config: Description, name: str, is_nano: bool) -> Iterator[Advice]:
    section = config["document"][name]
    switch, key = _key(section, "switch"), _key(section, "output", "result_path")
    output = "" if key is None else str(section[key] or "")
    if name != "profiler":
        message = 'acl.init ignores this key, for its capitals or spaces; write "profiler"'
        yield Advice((name,), message)
    if is_nano and not config["on"]:
        message = 'under acl.init, nano profiles even with the switch off; remove "profiler"'
        yield Advice((name, switch) if switch else (name,), message)
    if is_nano and config["on"] and not output:
        yield Advice((name,), 'under acl.init, nano records nothing without "output"; add it')
    if key and output.startswith("~"):
        message = "acl.init does not take ~ for the home folder; give the whole path"
        yield Advice((name, key), message)


def advice(config: Description, dialect: str) -> Iterator[Advice]:
    document = config.get("document")
    if not isinstance(document, dict):
        return
    if config["has_profiler"] and (name := _key(document, "profiler")):
        yield from _on_profiler(config, name, dialect == "nano")
    option = "direct" if config["collector"] == "direct" else "watch" if config["watch"] else None
    if option and config["on"] and (name := _key(document, "ge_prof")):
        message = "if acl.init is given this file with its switch on, it opens CANN's capture "
        message += f'itself, and "{option}" cannot work; give acl.init another file, or none'
        yield Advice((name,), message, "advice")

"""Which loads are of one model, and what to call it so that no other has its name.

A name that the program gave is believed. A name that came from a file is shared by that file
however it changes, and by its copies; others with that name get the part of the path that differs.

- det/1/model.om and cls/1/model.om are `det` and `cls`; beside det/2/model.om, the first is
  `det/1`.
- a/x/det.om and b/x/det.om are `a/det` and `b/det`. A bundle's members are `det[0]`, `det[1]`.
- One from memory has the name in its header, else `memory-` and a digest. `diff` follows one
  such model that has changed, and no more.
- Copies are known by a digest of their size and four samples; in 0.1's journals, by their size.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from math import inf
from pathlib import PurePosixPath
from typing import Any, NamedTuple

REPOSITORY_FILE = "model"  # as in <name>/<version>/model.om
VERSION = re.compile(r"v?\d+(\.\d+)*")
UNNAMED = re.compile(r"memory-([0-9a-f]{8}|\d+B)")
MEMBER = re.compile(r"(.*)(\[\d+\])", re.DOTALL)

Load = Mapping[str, Any]


class Source(NamedTuple):
    """Where a load's bytes came from. `parts` is empty for memory, and for a given name."""

    name: str
    parts: tuple[str, ...] = ()
    digest: int | None = None


def source_of(load: Load) -> tuple[Source, str]:
    """And for a member of a bundle, its index in brackets."""
    name, path, digest = load["name"], PurePosixPath(load.get("path") or ""), load.get("digest")
    member = MEMBER.fullmatch(name) if name != path.stem and digest else None
    name, index = member.groups() if member else (name, "")
    if not path.name:
        return Source(name, (), digest), index
    if name != path.stem:
        return Source(name), index
    *above, file = path.parts[1:] or [path.name]
    if name == REPOSITORY_FILE and len(above) > 1 and VERSION.fullmatch(above[-1]):
        return Source(above[-2], (*above[:-2], "/".join(above[-2:])), digest), index
    return Source(name, (*above, file), digest), index


def _groups(signs: dict[Source, set[object]]) -> list[list[Source]]:
    """Sources that share a sign are one model."""
    having = defaultdict(list)
    for source, own in signs.items():
        for sign in own:
            having[sign].append(source)
    groups, left = [], set(signs)
    for first in (source for source in signs if source in left):
        left.remove(first)
        groups.append(group := [first])
        for source in group:
            linked = {other for sign in signs[source] for other in having.pop(sign, ())} & left
            left -= linked
            group += linked
    return groups


def _cuts(length: int) -> Iterator[tuple[int, int]]:
    """How many parts to take, and to leave after them: the fewest, and then the last, first."""
    return ((width, after) for width in range(1, length + 1) for after in range(length - width + 1))


def _labels(name: str, groups: list[list[Source]]) -> list[str]:
    if len(groups) == 1:
        return [name]
    examples = [min(group, key=lambda s: (not s.parts, s.parts, s.digest or 0)) for group in groups]
    paths = [example.parts for example in examples if example.parts]
    found: dict[tuple[str, ...], str] = {}
    for width, after in _cuts(max(map(len, paths), default=0)):
        cuts = (path[: max(len(path) - after, 0)][-width:] for path in paths)
        labels = ["/".join((*cut, name) if after else cut) for cut in cuts]
        if len(set(labels)) == len(paths):
            found = dict(zip(paths, labels))
            break
    return [
        found.get(example.parts) or (f"{name} ({example.digest:08x})" if example.digest else name)
        for example in examples
    ]


def _sign_of_copies(first: Source) -> object:
    """From the first file at a path, since a later one may be another model's that was promoted.
    A digest's samples can miss a fine-tune, so a file called `model` goes by its folder too."""
    if first.digest and first.name == REPOSITORY_FILE:
        return first.digest, first.parts[-2:]
    return first.digest


def _with_sizes(loads: Iterable[tuple[Source, Load]]) -> Iterator[tuple[Source, object]]:
    """Release 0.1 stored no digest. There a file of the same size is taken for a copy, unless it is
    called `model`, or one process loaded both."""
    by_size = defaultdict(list)
    for source, load in loads:
        if source.parts and not source.digest and source.name != REPOSITORY_FILE:
            by_size[source.name, load.get("size"), load.get("soc")].append((source, load))
    for key, alike in by_size.items():
        pairs = {(load.get("pid"), source.parts) for source, load in alike}
        if len(pairs) == len({pid for pid, _ in pairs}) or key[1] is None:
            yield from ((source, key) for source, _ in alike)


class Identities:
    def __init__(self, loads: Iterable[Load]) -> None:
        in_order = sorted((x for x in loads if x.get("name")), key=lambda x: x.get("start_ns", inf))
        unique = {(self._key(x), x.get("pid"), x.get("size")): x for x in in_order}
        known = [(self._key(load), *source_of(load), load) for load in unique.values()]
        signs: dict[str, dict[Source, set[object]]] = defaultdict(lambda: defaultdict(set))
        firsts: dict[tuple[str, ...], Source] = {}
        for _, source, _, _ in known:
            first = firsts.setdefault(source.parts, source) if source.parts else source
            signs[source.name][source] |= {source.parts, _sign_of_copies(first)} - {(), None}
        for source, sign in _with_sizes((source, load) for _, source, _, load in known):
            signs[source.name][source].add(sign)
        labels: dict[Source, str] = {}
        for name, own in signs.items():
            groups = _groups(own)
            # A bare name is the one model that has it, where there is only one.
            placed = [group for group in groups if group != [Source(name)]]
            labels[Source(name)] = name
            for group, label in zip(placed, _labels(name, placed)):
                labels |= dict.fromkeys(group, label)
        self._labels = {key: labels[source] + index for key, source, index, _ in known}
        self.sources: dict[str, set[Source]] = defaultdict(set)  # of each label
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for key, source, index, load in known:
            self.sources[self._labels[key]].add(source._replace(name=source.name + index))
            self._aliases[self._labels[key]] |= {load["name"], source.name, labels[source]}
            self._aliases[self._labels[key]].add(labels[source].removesuffix(f"/{REPOSITORY_FILE}"))

    @staticmethod
    def _key(load: Load) -> tuple[Any, ...]:
        return load.get("name"), load.get("path"), load.get("digest")

    def label(self, load: Load) -> str | None:
        return self._labels.get(self._key(load), load.get("name"))

    def is_called(self, label: str | None, names: frozenset[str]) -> bool:
        """By its label, or by a name that it shares with others."""
        return label in names or not names.isdisjoint(self._aliases.get(label or "", ()))


def _likeness(one: Source, other: Source) -> tuple[int, bool, int]:
    same = [a == b for a, b in zip(reversed(one.parts), reversed(other.parts))]
    is_copy = one.digest is not None and one.digest == other.digest
    return [*same, False].index(False), is_copy, len(set(one.parts) & set(other.parts))


def counterparts(old: Identities, new: Identities) -> dict[str, str]:
    """The new label of each old model whose label differs only as its namesakes do."""
    by_name = defaultdict(list)
    for label in sorted(new.sources.keys() - old.sources.keys()):
        for source in new.sources[label]:
            by_name[source.name].append((label, source))
    candidates = [
        (_likeness(source, other), label, new_label)
        for label in old.sources.keys() - new.sources.keys()
        for source in old.sources[label]
        for new_label, other in by_name[source.name]
    ]
    pairs: dict[str, str] = {}
    for _, label, new_label in sorted(candidates, reverse=True):
        if label not in pairs and new_label not in pairs.values():
            pairs[label] = new_label
    # A model with no name but its digest is followed only where there is no other to take it for.
    gone, come = (
        [label for label in one.sources.keys() - other.sources.keys() if UNNAMED.fullmatch(label)]
        for one, other in ((old, new), (new, old))
    )
    return pairs | (dict(zip(gone, come)) if len(gone) == len(come) == 1 else {})

"""Labels for models that never change, as Prometheus needs.

identity.py renames a model when another of its name appears. Here the first keeps the bare name for
good, and a later one gets as much of its path as tells it apart. Versions of a model share
its label.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ge_prof.analysis._decode.identity import REPOSITORY_FILE, VERSION, Identities, Load, source_of


class LastingLabels:
    def __init__(self, series: Iterable[Load]) -> None:
        known = sorted(series, key=lambda x: (x.get("first_ns", 0), x["name"], x.get("path") or ""))
        # Format 1 does not say which came first, so its models are called as they were.
        self._of_format_1 = Identities(x for x in known if "first_ns" not in x)
        self._labels: dict[Any, str] = {}
        self._by_place: dict[tuple[Any, ...], str] = {}
        self._by_digest: dict[tuple[str, int | None], str] = {}
        self._taken: set[str] = set()
        for one in known:
            self._take(one, None if "first_ns" in one else self._of_format_1.label(one))

    def _free(self, name: str, folders: tuple[str, ...]) -> str:
        longer = (
            "/".join((*folders[len(folders) - count :], name)) for count in range(len(folders) + 1)
        )
        return next(
            (label for label in longer if label not in self._taken), "/".join(("", *folders, name))
        )

    def _take(self, load: Load, given: str | None = None) -> str:
        source, index = source_of(load)
        folders = tuple(part for part in source.parts[:-1] if not VERSION.fullmatch(part))
        place, digest = (source.name, folders), (source.name, source.digest)
        label = given and given.removesuffix(index)
        if not (label := label or self._by_place.get(place)):
            # A digest's samples can miss a fine-tune, so a file called `model` goes by its folder.
            may_be_copy = source.digest and source.name != REPOSITORY_FILE
            label = (may_be_copy and self._by_digest.get(digest)) or (
                self._free(*place) if source.parts else source.name
            )
        if place not in self._by_place:
            self._by_place[place] = label
            self._by_digest.setdefault(digest, label)
        if source.parts:
            self._taken.add(label)
        return self._labels.setdefault(
            (load["name"], load.get("path"), load.get("digest")), label + index
        )

    def label(self, load: Load) -> str:
        return self._labels.get((load["name"], load.get("path"), load.get("digest"))) or self._take(
            load
        )

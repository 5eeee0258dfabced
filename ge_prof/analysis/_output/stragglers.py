"""Finds the rank that the others wait for.

All ranks leave a collective together, so the one that comes last has the shortest. Comparing like
collectives needs neither the hosts' clocks to agree, nor their captures to begin at the same one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ge_prof.analysis._columns.table import Entry

LEAST_LAG = 1.1  # a rank is named if the others' collectives last this much longer than its own


def widened(one: Entry, other: Entry) -> Entry:
    picks = {"first_ns": min, "last_ns": max, "max_ns": max}
    return one | {key: pick(one[key], other[key]) for key, pick in picks.items() if key in one}


def are_of_one_job(members: list[Entry]) -> bool:
    """Those with no rank may be other runs of one device, unless they ran at the same time."""
    ranks = [member["rank"] for member in members]
    if None not in ranks:
        return len(set(ranks)) == len(ranks) > 1
    began, ended = (
        pick(x[key] for x in members) for pick, key in ((max, "first_ns"), (min, "last_ns"))
    )
    return len(members) > 1 and bool(began < ended)


@dataclass
class _Rank:
    who: Entry
    counts: dict[Hashable, int] = field(default_factory=lambda: defaultdict(int))
    totals: dict[Hashable, int] = field(default_factory=lambda: defaultdict(int))

    def mean_ns(self, weights: dict[Hashable, int]) -> float:
        weighed = (self.totals[kind] / self.counts[kind] * n for kind, n in weights.items())
        return sum(weighed) / sum(weights.values())


class Ranks:
    def __init__(self) -> None:
        self._groups: dict[str | None, dict[Hashable, _Rank]] = defaultdict(dict)

    def add(self, group: str | None, kind: Hashable, who: Entry, count: int, total_ns: int) -> None:
        key = (who["process"], who["device"]) if who["rank"] is None else who["rank"]
        rank = self._groups[group].setdefault(key, _Rank(who))
        rank.who = widened(rank.who, who)
        rank.counts[kind] += count
        rank.totals[kind] += total_ns

    def stragglers(self) -> Iterator[Entry]:
        for group, by_key in self._groups.items():
            ranks = list(by_key.values())
            shared = set.intersection(*(set(rank.counts) for rank in ranks))
            # At L0 a group has no name, and unrelated ones could be compared.
            if not are_of_one_job([rank.who for rank in ranks]) or not shared or group is None:
                continue
            weights = {kind: min(rank.counts[kind] for rank in ranks) for kind in shared}
            means = [rank.mean_ns(weights) for rank in ranks]
            least = min(means)
            others = (sum(means) - least) / (len(means) - 1)
            if others > LEAST_LAG * least:
                who = ranks[means.index(least)].who
                found = {key: who[key] for key in ("rank", "host", "pid", "process", "device")}
                yield {
                    "group": group,
                    **found,
                    "ranks": len(ranks),
                    "count": sum(weights.values()),
                    "lag_ns": round(others - least),
                }

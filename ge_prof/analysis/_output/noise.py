"""Whether a difference between two sets of runs is more than their own noise would give.

A rise past the limit is a regression if noise would give it 1 time in 100, by a t-test on
logarithms or by the runs' order; or if every new run is past the limit against every old one. A
rise in failures is one if their share was 0, is now all, or rose by more than chance gives.
"""

from __future__ import annotations

import math
import statistics

REGRESSED, IMPROVED = "regressed", "improved"
UNCHANGED, INCONCLUSIVE = "unchanged", "inconclusive"
CHANCE = 0.01
# What Student's t exceeds with that chance, from each number of degrees of freedom up.
T_LIMITS = {1: 31.82, 2: 6.96, 3: 4.54, 4: 3.75, 5: 3.36, 6: 3.14, 8: 2.90, 12: 2.68, 30: 2.46}
NORMAL_LIMIT = 2.33


def _shift(old: list[int], new: list[int]) -> tuple[float, float]:
    """The change in the mean of their logarithms, and its standard error; 0 for one run a side."""
    sides = [[math.log(max(value, 1)) for value in side] for side in (old, new)]
    before, after = means = list(map(statistics.fmean, sides))
    squares = sum((value - mean) ** 2 for side, mean in zip(sides, means) for value in side)
    variance = squares / max(len(old) + len(new) - 2, 1)
    return after - before, math.sqrt(variance * (1 / len(old) + 1 / len(new)))


def is_surely_slower(old: list[int], new: list[int]) -> bool:
    """By a t-test; or, since one wild run blunts that, by an order that chance seldom gives."""
    freedom = len(old) + len(new) - 2
    if min(new) > max(old) and math.comb(freedom + 2, len(old)) * CHANCE >= 1:
        return True
    shift, error = _shift(old, new)
    return freedom > 0 and shift > error * T_LIMITS[max(n for n in T_LIMITS if n <= freedom)]


def judge_times(old: list[int], new: list[int], limit: float, plain: float) -> str:
    """`limit` is the ratio that is allowed. However few the runs, it is a regression if each new
    one is slower than each old one by that and by `plain`."""
    if statistics.median(old) > statistics.median(new) * limit:
        return IMPROVED if judge_times(new, old, limit, plain) == REGRESSED else INCONCLUSIVE
    if statistics.median(new) <= statistics.median(old) * limit:
        shift, error = _shift(old, new)
        return UNCHANGED if shift + error <= math.log(limit) or not error else INCONCLUSIVE
    is_plain = min(new) > max(old) * max(limit, plain)
    return REGRESSED if is_plain or is_surely_slower(old, new) else INCONCLUSIVE


def _is_surely_more(one: tuple[int, int], other: tuple[int, int]) -> bool:
    rate = (one[0] + other[0]) / (one[1] + other[1])
    error = math.sqrt(rate * (1 - rate) * (1 / one[1] + 1 / other[1]))
    return one[0] / one[1] - other[0] / other[1] > NORMAL_LIMIT * error


def judge_failures(old: tuple[int, int], new: tuple[int, int]) -> str:
    """Each side has its failures and its executions."""
    if old[1] and new[1] and new[0] * old[1] < old[0] * new[1]:
        return IMPROVED if _is_surely_more(old, new) else UNCHANGED
    if not new[0] or (old[1] and new[0] * old[1] == old[0] * new[1]):
        return UNCHANGED
    if not old[0] or new[0] == new[1]:
        return REGRESSED
    return REGRESSED if _is_surely_more(new, old) else INCONCLUSIVE

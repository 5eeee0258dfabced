"""What the host says of an operator beyond its name and type, packed in one integer.

Each task carries it through the joins, where a column for each would cost several times as much.
"""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.table import Array

NONE = -1
HF32_BIT, DYNAMIC_BIT, SIGNATURE_SHIFT = 32, 33, 34


def pack(blocks: Array, flags: Array, is_dynamic: Array, signatures: Array) -> Array:
    """`blocks` has their count in its low half, and for a mixed kernel a multiplier in its high."""
    bits = (flags != 0).astype(np.int64) << HF32_BIT | is_dynamic.astype(np.int64) << DYNAMIC_BIT
    packed: Array = blocks.astype(np.int64) | bits | signatures << SIGNATURE_SHIFT
    return packed


def blocks(details: Array) -> Array:
    """0 where it is not known."""
    found: Array = (details & 0xFFFF) * (details >= 0)
    return found


def multipliers(details: Array) -> Array:
    found: Array = (details >> 16 & 0xFFFF) * (details >= 0)
    return found


def bit(details: Array, place: int) -> Array:
    """0 or 1, or -1 where it is not known."""
    return np.where(details >= 0, details >> place & 1, NONE)


def signatures(details: Array) -> Array:
    found: Array = np.maximum(details, 0) >> SIGNATURE_SHIFT
    return found

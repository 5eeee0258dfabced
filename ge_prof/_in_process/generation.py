"""The note that a language model's hook stores with a request. The reader decodes it."""

import struct
from typing import NamedTuple

MOST_ALIASES = 4
NOT_YET = -1.0
FORM = struct.Struct(f"<Q5f2IH??{4 * MOST_ALIASES}s")


class Note(NamedTuple):
    """Moments are seconds after `added_ns`, or NOT_YET."""

    added_ns: int  # to the engine, on CLOCK_MONOTONIC_RAW
    scheduled: float
    first_token: float
    finished: float
    pause_at: float  # the longest between two tokens
    pause: float
    prompt_tokens: int
    output_tokens: int
    preemptions: int
    was_preempted_in_pause: bool
    has_events: bool  # or else it is never told when it is scheduled
    aliases: bytes  # the hashes of the engine's ids for it

"""What the monitor stores of calls to ACL, in a reader's terms."""

from __future__ import annotations

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.acl_codes import CODES
from ge_prof.analysis._decode.load_failures import cause_in

DEVICE_CALLS = {
    "stream": "a wait for a stream",
    "event": "a wait for an event",
    "device": "a wait for the device",
    "to_device": "a copy to the device",
    "to_host": "a copy to the host",
    "on_device": "a copy on the device",
    "on_host": "a copy on the host",
}


def device_call_name(word: str) -> str:
    return DEVICE_CALLS.get(word, "a copy")


def known_of(code: int) -> Entry:
    known = CODES.get(code)
    return known._asdict() if known else dict.fromkeys(("name", "meaning", "remedy"))


def errors_of(work: Entry) -> list[Entry]:
    """`cause` is the line of CANN's text that has it, unless that is of an earlier error."""
    slack_ns = 10**9 * (work["kind"] == "device" or work.get("is_launch", False))
    during = {
        "start_ns": work["start_ns"] - slack_ns,
        "duration_ns": work["duration_ns"] + slack_ns,
    }
    errors = [error | known_of(error["code"]) for error in work.get("acl_errors", ())]
    for error in errors:
        error["cause"] = None if error.pop("is_mixed") else cause_in(error["message"] or "", during)
    return errors

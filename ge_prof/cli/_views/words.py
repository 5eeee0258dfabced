"""Why a request was slow, in words that someone on call can act on."""

from __future__ import annotations

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.causes import PHASES, stuck_in
from ge_prof.analysis._output.requests.stacks import called_from, line_of
from ge_prof.cli._views.acl_words import error_words
from ge_prof.cli._views.operator_words import in_brief, operator_words
from ge_prof.cli._views.phase_words import phase_now, phase_words
from ge_prof.cli._views.plain import duration, minute_of, size, time_of_day

LEAST_SHARE, MOST_PARTS = 0.1, 2  # of the parts that are worth a mention
UNKNOWN_MODEL = "a model"
USUAL_IF_UNKNOWN_NS, KEEPERS_TURN_NS = 25 * 10**6, 200 * 10**6
NO_CPU = {
    "no core": "other processes or threads had its core",
    "throttled": "its cgroup had used up its quota",
    "stopped": "the process was stopped, or its machine was",
}
MOSTLY = {
    "page faults": ", mostly on page faults",
    "paging": ", mostly for pages from disk or swap",
    "disk": ", mostly for a disk",
}


def _shapes(part: Entry) -> str:
    shapes = dict.fromkeys((part["shapes"] or "").replace("x", "×").split(","))
    return f" on {', '.join(shapes)}" if part["shapes"] else ""


def _shapes_and_news(part: Entry) -> str:
    new = ", its first of that shape" if part.get("new_shape") else ""
    return _shapes(part) + (", its first run" if part["first"] else new)


def _execution(part: Entry, time: str) -> str:
    name = part["name"] or UNKNOWN_MODEL
    ran = f"ran {part['count']:,} times, {time} in all," if part["count"] > 1 else f"ran {time}"
    ran = ran.replace(time, f"at most {time}") if part["is_upper_bound"] else ran
    if part["whose"] != "own":
        return f"{name} {ran} {'for other requests' if part['is_batch'] else 'as shared work'}"
    if part["count"] > 1:
        new = f", the longest{_shapes(part)}, a new shape" * part["new_shape"]
    elif part["is_average"]:
        new = " on average, among several before one wait"
    else:
        new = _shapes_and_news(part)
    if part["is_queued"]:
        return f"queueing the operators of {name} took {time}{new}"
    return (
        f"launching {name} took {time}{new}"
        if part["is_launch"]
        else f"{name} {ran.rstrip(',')}{new}"
    )


def _device_call(part: Entry) -> str:
    models = " and ".join(name or UNKNOWN_MODEL for name in part["models"])
    times = f", {part['count']:,} times" * (part["count"] > 1 and not part["open"])
    amount = f" of {size(part['bytes'])}" if part["bytes"] else ""
    if amount and times:
        amount, times = "", f"{times},{amount[3:]} in all"
    running = f" that was running {models}{_shapes_and_news(part)}" if models else ""
    return f"{part['name']}{amount}{running}{times}"


def _holder(part: Entry) -> str:
    line = line_of(part.get("holder"))
    return f" in {line}" if line else ""


def _stall(part: Entry, time: str) -> str:
    if part["whose"] == "own":
        return f"its own code held the event loop for {time}{_in_line(part.get('code', part))}"
    if part["name"]:
        return f"request {part['name']} held the event loop for {time}{_holder(part)}"
    return f"the event loop was held up for {time}{_holder(part)}"


def whose(other: Entry) -> str:
    return str(other["request"] or f"thread {other['thread']}")


def _in_line(code: Entry) -> str:
    stack = code.get("stack") or []
    words = f" in {line_of(stack)}" if stack else ""
    if within := called_from(stack):
        words += f", inside {within[0]['library']}"
    words += MOSTLY.get(code.get("mostly", ""), "")
    if code.get("gil_thread") and code["gil_thread"] == code["thread"]:
        words += f", while its thread ({code['thread']}) kept the GIL"
    return words


def _beside(code: Entry) -> str:
    """Of many that were busy, none is named for that alone. Likely ones are all named."""
    others = code.get("others") or []
    if not others or not (others[0]["is_likely"] or len(others) == 1):
        return ""
    places = {line_of(other["stack"]): other for other in reversed(others)}
    return "; " + ", ".join(f"{whose(x)} was in {line}" for line, x in reversed(places.items()))


def _code(part: Entry) -> str:
    return f"{part['state']} {duration(part['duration_ns'])}{_in_line(part)}{_beside(part)}"


def _gil(part: Entry) -> str:
    thread = part.get("gil_thread") and f"thread {part['gil_thread']}"
    request = f" for {part['holder_request']}" if part["holder_request"] else ""
    return f"for the GIL, which {part['name'] or thread or 'another thread'} held{request}"


def _elsewhere(part: Entry) -> str:
    return f"in pid {part['pid']}: " if "pid" in part else ""


def describe_part(part: Entry) -> str:
    return _elsewhere(part) + _describe(part)


def _describe(part: Entry) -> str:
    kind, name, time = part["kind"], part["name"], duration(part["duration_ns"])
    if kind in PHASES:
        return phase_words(part, _describe)
    if kind == "execution":
        waiting = part["whose"] != "own" and line_of(part.get("stack"))
        return _execution(part, time) + (f", while it waited in {waiting}" if waiting else "")
    if kind == "event_loop":
        return _stall(part, time)
    if kind == "device":
        return f"{time} in {_device_call(part)}"
    if kind == "code":
        return _code(part)
    if kind == "gil":
        return f"waited {time} {_gil(part)}"
    if kind == "cpu":
        return f"had no CPU for {time}: {NO_CPU[name]}"
    if kind == "unknown":
        return f"{time} not explained"
    code = part.get("code")
    is_telling = (
        code and "stack" in code and code["duration_ns"] > LEAST_SHARE * part["duration_ns"]
    )
    within = f": {_code(code)}" if code and is_telling else ""
    if kind != "load":
        return f"{name}, {time}{within}"
    name = name or UNKNOWN_MODEL
    return (
        f"loading {name}, {time}{within}"
        if part["whose"] == "own"
        else f"{name} was loading for {time}"
    )


def _where_now(part: Entry, time: str) -> str:
    kind = part["kind"]
    if kind in PHASES:
        return phase_now(part, time)
    if kind == "code":
        verb = "running" if part["state"] == "ran" else "waiting"
        return f"{verb}{_in_line(part)}{time}"
    if kind == "gil":
        return f"waiting {_gil(part)},{time}".rstrip(",")
    if kind == "cpu":
        return f"with no CPU ({NO_CPU[part['name']]}){time}"
    if kind == "event_loop":
        return f"behind {part['name'] or 'other work'}{_holder(part)} on the event loop{time}"
    if kind == "device":
        return f"in {_device_call(part)}{time}"
    verb = "loading" if kind == "load" else "in" if part["whose"] == "own" else "behind"
    return f"{verb} {part['name'] or UNKNOWN_MODEL}{time}"


def _unfinished(request: Entry) -> str:
    part = stuck_in(request["parts"])
    where = "in no known work" if request["examined"] else "not examined, among too many"
    # The moment of a death is known only to the keeper's turn.
    least_ns = 0 if request["alive"] or request["closed"] else KEEPERS_TURN_NS
    where += f", after {duration(request['duration_ns'])}" * (request["duration_ns"] >= least_ns)
    more = ""
    if part:
        time = f" for {duration(part['open_ns'])}" * (part["open_ns"] >= least_ns)
        where, code = _elsewhere(part) + _where_now(part, time), part.get("code", {})
        is_placed = code.get("open") and _in_line(code)
        more = f"; {_where_now(code, '')}{_beside(code)}" if is_placed else _beside(part)
        more = "".join(f"; {operator_words(x)}" for x in part.get("operators", ())[:1]) + more
    if request["alive"]:
        return f"{where} so far, in pid {request['pid']}{more}"
    return f"{where} when pid {request['pid']} {'stopped' if request['closed'] else 'died'}{more}"


def _outcome(request: Entry, errors: list[str]) -> list[str]:
    """ACL's error says more than the exception that followed from it."""
    if request["result"] != "failed" or request["kind"] == "device":
        return errors
    failed = [x for x in request["parts"] if x.get("failed") and x["whose"] == "own"]
    where = f" in {failed[0]['name']}{_shapes(failed[0])}" if failed else ""
    error = request["error"] or "see `report`"
    if not errors:
        return [f"failed{where}: {error}"]
    return [
        f"failed{where}: {errors[0]}",
        *errors[1:],
        *[f"then {error}"] * (request["kind"] == "request"),
    ]


def why(request: Entry) -> str:
    errors = list(map(error_words, request["acl_errors"]))
    if request["result"] == "unfinished":
        return "; ".join([_unfinished(request), *errors])
    least = LEAST_SHARE * request["duration_ns"]
    parts = request["parts"][:1] + [
        x for x in request["parts"][1:MOST_PARTS] if x["duration_ns"] > least
    ]
    words = [describe_part(part) + in_brief(part) for part in parts]
    if request["meanwhile"]:
        words.append(f"other requests kept {request['meanwhile']} busy")
    if outcome := _outcome(request, errors):
        is_late = request["duration_ns"] > 2 * (request["usual_ns"] or USUAL_IF_UNKNOWN_NS)
        is_told = parts and parts[0].get("failed") and parts[0]["whose"] == "own"
        stuck = [x for x in request["operators"] if x["unfinished"]][:1]
        words = outcome + (words if is_late and not is_told else list(map(operator_words, stuck)))
        words = [x for x in words if not (errors and x.endswith("not explained"))]
        if died := [x for x in request["parts"] if x.get("has_died")]:
            where = _where_now(part, "") if (part := stuck_in(died)) else "in no known work"
            words.insert(1, f"pid {died[0]['pid']} died on it, {where}")
        if request["failed_meanwhile"]:
            words.append(f"{request['failed_meanwhile']} failed meanwhile, as shared work")
        if request["left_out"] and "burst" not in request:
            which = "of several kinds" if request["left_out_is_mixed"] else "like it"
            words.append(f"{request['left_out']:,} more {which} that minute were left out")
    return "; ".join(words)


def how_long(request: Entry) -> str:
    if request["result"] == "unfinished":
        return "unfinished"
    if request["kind"] == "device":
        return "failed"
    words, usual_ns = duration(request["duration_ns"]), request["usual_ns"]
    if first_ns := request["first_chunk_ns"]:
        if request["longest_pause_ns"] > first_ns:
            return f"{words}, a pause of {duration(request['longest_pause_ns'])}"
        words, usual_ns = (
            f"{words}, first chunk {duration(first_ns)}",
            request["usual_first_chunk_ns"],
        )
    return words + (f", usually {duration(usual_ns)}" if usual_ns else "")


def burst_words(request: Entry) -> str:
    if not (burst := request.get("burst")):
        return ""
    routes = f" on {burst['routes']} routes" * (burst["routes"] > 1)
    among = f" examined, of {burst['slow']:,} slow," * (burst["slow"] > burst["count"])
    period = f"from {time_of_day(burst['first_ns'])} to {time_of_day(burst['last_ns'])}"
    return f"  [{burst['count']:,} like it{routes}{among} {period}]"


def shift_words(shift: Entry) -> str:
    since = minute_of(shift["since_ns"])
    words = f"{shift['name']}: its median has been {duration(shift['after_ns'])} since {since}, "
    words += f"and was {duration(shift['before_ns'])}."
    if not (load := shift["load"]):
        return f"{words} No model was loaded just before."
    return f"{words} Pid {load['pid']} loaded {load['model']} at {time_of_day(load['start_ns'])}."

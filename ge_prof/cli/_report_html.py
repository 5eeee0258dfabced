"""The report as one page that needs nothing else. All text goes through `_text`."""

from __future__ import annotations

import base64
import hashlib
import html
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib import resources

import numpy as np

from ge_prof.analysis import Profile, Table
from ge_prof.analysis._columns.table import Array, text
from ge_prof.analysis._output.compare import NO_MODEL
from ge_prof.analysis._output.summary import Summary
from ge_prof.cli import _report_tables as tables
from ge_prof.cli._plain import duration, printable
from ge_prof.cli._report_tables import Column, Row

MAX_ROWS, MAX_MODELS, MAX_WORKERS, MAX_STEPS = 2000, 48, 64, 40
BINS = 40
START_UP_GAP_NS = 10 * 10**9  # a load after a longer pause is not part of the start-up


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def _table(name: str, columns: list[Column], rows: list[Row], total: int, level: int = 2) -> str:
    if not rows:
        return ""
    columns = tables.filled(columns, rows)

    def cell(column: Column, row: Row) -> str:
        value = -1 if row[column.key] is None else row[column.key]
        number = f' class="number" data-value="{_text(value)}"' if column.show else ""
        return f"<td{number}>{_text(column.cell(row))}</td>"

    head = "".join(
        f'<th class="{"number" if c.show else ""}"><button>{c.heading}</button></th>'
        for c in columns
    )
    body = "".join(
        f'<tr class="{_text(row.get("result", ""))}">{"".join(cell(c, row) for c in columns)}</tr>'
        for row in rows
    )
    heading = f"<h{level}>{_text(tables.title(name, len(rows), total))}</h{level}>"
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'{heading}<div class="scroll">{table}</div>'


def _start_ups(summary: Summary) -> dict[tuple[str, int], list[Row]]:
    """Each worker's steps, with `offset` from its first."""
    opens = [
        row | {"name": f"{row['call']}({row['device']})", "result": "device"}
        for row in summary["device_opens"]
    ]
    workers: dict[tuple[str, int], list[Row]] = defaultdict(list)
    for step in sorted(opens + summary["loads"], key=lambda row: row["start_ns"]):
        steps = workers[step["host"], step["pid"]]
        offset = step["start_ns"] - (steps[0] if steps else step)["start_ns"]
        is_swap = step["result"] != "device" and any(
            step["name"] and (earlier["name"], earlier["result"]) == (step["name"], "ok")
            for earlier in steps
        )
        is_late = steps and offset - steps[-1]["end"] > START_UP_GAP_NS
        if not is_swap and not is_late and len(steps) < MAX_STEPS:
            steps.append(step | {"offset": offset, "end": offset + (step["duration_ns"] or 0)})
    return workers


def _waterfalls(summary: Summary) -> Iterator[str]:
    workers = _start_ups(summary)
    if not workers:
        return
    longest = max(max(step["end"] for steps in workers.values() for step in steps), 1)
    yield f"<h2>{_text(tables.title('Start-up', MAX_WORKERS, len(workers)))}</h2>"
    yield f"<p>From each worker's first load or device. The full width is {duration(longest)}.</p>"
    yield '<div class="cards">'
    for (host, pid), steps in list(workers.items())[:MAX_WORKERS]:
        yield '<section class="card worker">'
        yield f"<h3>pid {_text(pid)} <small>{_text(host or '')}</small></h3>"
        for step in steps:
            left, width = 100 * step["offset"] / longest, 100 * (step["duration_ns"] or 0) / longest
            name, result = _text(step["name"] or step["model_id"]), _text(step["result"])
            label = duration(step["duration_ns"]) if result in ("ok", "device") else result
            yield (
                f'<div class="step {result}"><span title="{name}">{name}</span><div><i style='
                f'"margin-left:{left:.2f}%;width:{width:.2f}%"></i></div><b>{label}</b></div>'
            )
        yield "</section>"
    yield "</div>"


def _histogram(entry: Row, durations: Array) -> str:
    low, high = max(int(durations.min()), 1), max(int(durations.max()), 1)
    edges = np.geomspace(low, max(high, low * 1.01), BINS + 1)
    counts, _ = np.histogram(np.clip(durations, edges[0], edges[-1]), edges)
    bars = "".join(
        f'<i style="height:{max(100 * count / counts.max(), 3) if count else 0:.1f}%" '
        f'title="{duration(left)} to {duration(right)}: {count:,}"></i>'
        for count, left, right in zip(counts, edges, edges[1:])
    )
    axis = "".join(f"<span>{duration(edge)}</span>" for edge in edges[:: BINS // 2])
    p50, p99 = duration(entry["p50_ns"]), duration(entry["p99_ns"])
    facts = f"{len(durations):,} runs · p50 {p50} · p99 {p99}"
    return (
        f'<section class="card"><h3>{_text(entry["model"] or NO_MODEL)} <small>{facts}</small></h3>'
        f'<div class="bars">{bars}</div><div class="axis">{axis}</div></section>'
    )


def _distributions(name: str, entries: list[Row], runs: Table) -> Iterator[str]:
    entries = [entry for entry in entries if entry["p50_ns"] is not None]
    if not entries:
        return
    yield f'<h2>{_text(tables.title(name, MAX_MODELS, len(entries)))}</h2><div class="cards">'
    models = text(runs, "model")
    for entry in entries[:MAX_MODELS]:
        yield _histogram(
            entry, runs["duration_ns"][models.codes == models.labels.index(entry["model"])]
        )
    yield "</div>"


def _body(profile: Profile, summary: Summary) -> Iterator[str]:
    def section(name: str, columns: list[Column], key: str, rows_of: tables.Shape = list) -> str:
        return _table(name, columns, rows_of(summary[key][:MAX_ROWS]), len(summary[key]))

    if summary["warnings"]:
        items = "".join(f"<li>{_text(warning)}</li>" for warning in summary["warnings"][:MAX_ROWS])
        yield f'<ul class="warnings">{items}</ul>'
    yield from _waterfalls(summary)
    yield from _distributions("Latency, in host time", summary["executions"], profile.executions)
    yield from _distributions("Latency on the device", summary["models"], profile.iterations)
    yield section("Device time", tables.MODELS, "models", tables.model_rows)
    counts = Counter(op["model"] for op in summary["ops"])
    for model in summary["models"][:MAX_MODELS]:
        rows, name = tables.op_rows(summary["ops"], model, MAX_ROWS), model["model"] or NO_MODEL
        yield _table(
            f"Operators of {name}",
            [*tables.OPS, *tables.SPREAD[1:]],
            rows,
            counts[model["model"]],
            3,
        )
    yield section("Executions, in host time", tables.EXECUTIONS, "executions", tables.model_rows)
    yield _table(
        "Model loads",
        tables.LOADS,
        tables.load_rows(summary["loads"], MAX_ROWS),
        len(summary["loads"]),
    )
    yield section("Markers", tables.MARKERS, "markers", tables.marker_rows)
    yield section("APIs, in host time", tables.APIS, "apis")
    yield section("Device tasks", tables.TASKS, "tasks")


def page(profile: Profile, summary: Summary, folders: list[str]) -> str:
    style, script = (
        resources.files("ge_prof.cli").joinpath(f"report.{kind}").read_text("utf-8")
        for kind in ("css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    subtitle = _text(f"{', '.join(folders)} · {summary['dropped']:,} records dropped")
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>ge_prof report</title><style>{style}</style></head><body>"
        f"<h1>ge_prof report <small>{subtitle}</small></h1>"
        f"{''.join(_body(profile, summary))}<script>{script}</script></body></html>\n"
    )

"""The results as Markdown."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import median

from . import rows
from .results import Outcome, Results, Series, by_system, is_at_least_as_good, judge, median_of
from .rows import P50, P99, P999, RATE, ROWS, Row, Run, Target

PERCENTILES = {P50: "p50", P99: "p99", P999: "p99.9"}
UNITS: dict[str, list[tuple[float, str]]] = {
    RATE: [(1e6, "M/s"), (1e3, "k/s"), (1, "/s")],
    "memory_mib": [(1, " MiB")],
    "cpu_percent": [(1, "%")],
    "restart_seconds": [(1, " s"), (1e-3, " ms")],
    **{figure: [(1e9, " s"), (1e6, " ms"), (1e3, " µs"), (1, " ns")] for figure in PERCENTILES},
}
TIMES = "\N{MULTIPLICATION SIGN}"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def amount(figure: str, value: float) -> str:
    scale, unit = next((each for each in UNITS[figure] if value >= each[0]), UNITS[figure][-1])
    return number(value / scale) + unit


def grid(heads: list[str], lines: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, ["---"] * len(heads), *lines])


def rival_name(run: Run) -> str:
    if run.system == rows.OURS:
        return f"`{run.arguments}`"
    if run.fsync:
        return f"{run.system}, `{run.fsync}`,"
    return f"{run.system} on one core," if run.placement == "one-core" else run.system


def bound(target: Target, value: float | None) -> str:
    if value is None:
        return ""
    sign = "≥" if target.figure == RATE else "≤"
    return f"{sign} {number(value) + TIMES if target.rivals else amount(target.figure, value)}"


def spread(values: list[float], show: Callable[[float], str]) -> str:
    return f" ({show(min(values))} to {show(max(values))})" if len(values) > 1 else ""


def measured_cells(target: Target, outcome: Outcome | None) -> list[str]:
    """Ours, theirs, the ratio and the number of pairs."""
    if outcome is None:
        return ["", " or ".join(by_system(target.rivals)), "", "0"]
    label = f"{PERCENTILES[target.figure]} " if target.figure in PERCENTILES else ""
    ours, pairs = label + amount(target.figure, outcome.ours), str(len(outcome.scores))
    if outcome.rival is None or outcome.theirs is None:
        return [ours + spread(outcome.scores, partial(amount, target.figure)), "", "", pairs]
    theirs = f"{rival_name(outcome.rival)} {amount(target.figure, outcome.theirs)}"
    return [ours, theirs, f"**{number(outcome.score)}{TIMES}**{spread(outcome.scores, number)}", pairs]


def target_lines(row: Row, series: Series | None) -> Iterator[list[str]]:
    for place, target in enumerate(row.targets):
        outcome = judge(row, target, series) if series else None
        verdict = {True: "met", False: "**missed**", None: ""}[outcome.is_met] if outcome else "not measured"
        title = [f"`{row.name}`", row.work] if place == 0 else ["", ""]
        yield [
            *title,
            *measured_cells(target, outcome),
            bound(target, target.must),
            bound(target, target.aim),
            verdict,
        ]


def section_table(section: list[Row], results: Results) -> str:
    heads = ["row", "work", "tuowei2", "against", "ratio", "pairs", "must", "aim", "result"]
    lines = [line for row in section for line in target_lines(row, results.get(row.name))]
    if not any(row.others for row in section):
        heads[heads.index("pairs")] = "runs"
    used = [column for column in range(len(heads)) if any(line[column] for line in lines)]
    return grid([heads[column] for column in used], [[line[column] for column in used] for line in lines])


def peers_of(row: Row) -> dict[str, list[Run]]:
    return by_system(run for run in row.others if run.system not in (rows.OURS, rows.FLOOR))


def all_figures(series: Series, runs: list[Run]) -> str:
    found = [(figure, median_of(series, runs, figure)) for figure in (RATE, *PERCENTILES)]
    return " / ".join(amount(figure, value) for figure, value in found if value is not None)


def peers_table(measured: list[tuple[Row, Series]]) -> str:
    lines = []
    for row, series in measured:
        peers = [
            f"{name} {text}" for name, runs in peers_of(row).items() if (text := all_figures(series, runs))
        ]
        if len(peers) > 1:
            lines.append([f"`{row.name}`", all_figures(series, [row.ours]), "<br>".join(peers)])
    return grid(["row", "tuowei2", "peers"], lines)


def defeats(measured: list[tuple[Row, Series]]) -> Iterator[str]:
    for row, series in measured:
        for runs in peers_of(row).values():
            for figure in (RATE, *PERCENTILES):
                outcome = judge(row, Target(figure, tuple(runs)), series)
                if outcome is None or outcome.rival is None or outcome.theirs is None:
                    continue
                if not is_at_least_as_good(figure, outcome.ours, outcome.theirs):
                    theirs = f"{rival_name(outcome.rival)} {amount(figure, outcome.theirs)}"
                    figures = f"{theirs}, against our {amount(figure, outcome.ours)}"
                    yield f"- `{row.name}`, {PERCENTILES.get(figure, 'throughput')}: {figures}."


def circumstances(measured: list[tuple[Row, Series]]) -> str:
    def listed(texts: Iterable[str], joint: str = ", ") -> str:
        return joint.join(sorted(set(texts)))

    every = [series for _, series in measured]
    disk = "disk_mb_per_second"
    speeds = [run[disk] for each in every for pair in each.pairs for run in pair.values() if run.get(disk)]
    dates, machines = (
        listed(each.began[:10] for each in every),
        listed((each.machine for each in every), "; "),
    )
    text = f"Measured on {dates}, on {machines}"
    text += f", with a disk that takes {median(speeds) / 1000:.1f} GB/s." if speeds else "."
    if versions := listed(f"{name} {version}" for each in every for name, version in each.versions.items()):
        text += f"\nPeers: {versions}."
    if missing := listed(name for each in every for name in each.not_installed):
        text += f"\nCould not be installed: {missing}."
    return text


def markdown(results: Results, shown: Iterable[Row] = ROWS) -> str:
    shown = list(shown)
    measured = [(row, results[row.name]) for row in shown if row.name in results]
    parts = [circumstances(measured)] if measured else []
    for title in rows.SECTIONS:
        if section := [row for row in shown if row.section == title]:
            parts += [f"### {title}", section_table(section, results)]
    if any(len(peers_of(row)) > 1 for row, _ in measured):
        parts += ["### Each peer", "Medians. Latencies are p50 / p99 / p99.9.", peers_table(measured)]
    if any(peers_of(row) for row, _ in measured):
        nowhere = "In none of these rows, at any of the three percentiles."
        parts += ["### Where a peer was faster", "\n".join(defeats(measured)) or nowhere]
    return "\n\n".join(parts) + "\n"

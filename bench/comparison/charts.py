"""The results as SVG. Each chart has its own background, and follows the reader's light or dark theme."""

import math
from html import escape

from . import rows
from .results import Results, median_of
from .rows import P50, P99, P999, RATE, ROW_NAMED, Run
from .table import PERCENTILES, amount, peers_of

WIDTH, MARGIN, LEFT, RIGHT, LINE = 760, 20, 190, 670, 22
STYLE = """
text { font: 13px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 16px } .title, .strong { font-weight: 600 } .faint { fill: #59636e; font-size: 12px }
.page { fill: #ffffff; stroke: #d1d9e0 } .rule { stroke: #e4e8ec }
.ours { color: #0969da } .peer { color: #818b98 }
.solid { fill: currentColor } .hollow { fill: #ffffff }
.hollow, .span { stroke: currentColor; stroke-width: 2 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .faint { fill: #9198a1 } .page { fill: #0d1117; stroke: #3d444d }
  .rule { stroke: #262c36 } .ours { color: #4493f8 } .hollow { fill: #0d1117 }
}"""

THROUGHPUT_PANELS = {
    "managed": "Managed lane, 128 B, journaled and acked",
    "direct": "Direct lane, 32 B",
    "direct-256": "Direct lane, 256 B",
    "direct-4k": "Direct lane, 4 KiB",
}
UNACKED = {rows.ARCHIVE, rows.CHRONICLE}
# Our rows in each, with their labels. The first also brings its peers.
LATENCY_PANELS = {
    "Managed lane, send to handler, 50,000 a second": {
        "managed-latency": "tuowei2, spinning",
        "managed-latency-default-50k": "tuowei2",
    },
    "Managed lane, send to handler, 1,000 a second": {
        "managed-latency-default": "tuowei2",
        "managed-latency-one-core": "tuowei2, on one core",
    },
    "Direct lane, 32 B round trip": {"direct-latency": "tuowei2, spinning"},
}


class Chart:
    def __init__(self, title: str, note: str) -> None:
        self.title = title
        self.parts: list[str] = []
        self.y = 32
        self.text(MARGIN, title, "title")
        self.y += 19
        self.text(MARGIN, note, "faint")

    def text(self, x: float, words: str, style: str = "", anchor: str = "start") -> None:
        self.parts.append(
            f'<text x="{x:.1f}" y="{self.y}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'
        )

    def path(self, moves: str, style: str) -> None:
        self.parts.append(f'<path d="{moves}" class="{style}"/>')

    def heading(self, words: str) -> None:
        self.y += LINE + 12
        self.text(MARGIN, words, "strong")

    def label(self, words: str) -> str:
        """Starts a line, and returns the class of its marks."""
        self.y += LINE
        self.text(LEFT - 12, words, anchor="end")
        return "ours" if words.startswith(rows.OURS) else "peer"

    def mark(self, x: float, figure: str, owner: str) -> None:
        y = self.y - 4
        self.parts.append(
            {
                P50: f'<circle cx="{x:.1f}" cy="{y}" r="5.5" class="solid {owner}"/>',
                P99: f'<circle cx="{x:.1f}" cy="{y}" r="4" class="hollow {owner}"/>',
                P999: f'<path d="M{x:.1f} {y - 6}v12" class="span {owner}"/>',
            }[figure]
        )

    def svg(self) -> str:
        height = self.y + MARGIN
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
                f'viewBox="0 0 {WIDTH} {height}" role="img">',
                f"<title>{escape(self.title)}</title>",
                f"<style>{STYLE}</style>",
                f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6" class="page"/>',
                *self.parts,
                "</svg>\n",
            ]
        )


def medians_note(results: Results, names: list[str]) -> str:
    counts = sorted({len(results[name].pairs) for name in names if name in results}) or [0]
    count = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    return f"Medians of alternating runs on two cores, {count} of each."


def throughput(results: Results) -> str:
    note = medians_note(results, list(THROUGHPUT_PANELS)) + " Longer is better; each group has its own scale."
    chart = Chart("Messages a second", note)
    for name, heading in THROUGHPUT_PANELS.items():
        if name not in results:
            continue
        row = ROW_NAMED[name]
        systems = {rows.OURS: [row.ours]} | peers_of(row)
        rates = [
            (rate, system)
            for system, runs in systems.items()
            if (rate := median_of(results[name], runs, RATE))
        ]
        chart.heading(heading)
        for rate, system in sorted(rates, reverse=True):
            owner = chart.label(system + (" *" if system in UNACKED else ""))
            length = max(1.5, (RIGHT - LEFT) * rate / max(rates)[0])
            chart.path(f"M{LEFT} {chart.y - 12}h{length:.1f}v15H{LEFT}z", f"solid {owner}")
            chart.text(LEFT + length + 8, amount(RATE, rate), "strong" if owner == "ours" else "")
        if UNACKED.intersection(system for _, system in rates):
            chart.y += LINE
            chart.text(LEFT, "* A log only: no acks, and not synced to disk.", "faint")
    return chart.svg()


def latency_lines(results: Results, labels: dict[str, str]) -> list[tuple[str, dict[str, float]]]:
    systems: list[tuple[str, str, list[Run]]] = [
        (label, name, [ROW_NAMED[name].ours]) for name, label in labels.items()
    ]
    first = next(iter(labels))
    systems += [(label, first, runs) for label, runs in peers_of(ROW_NAMED[first]).items()]
    lines = [
        (label, {figure: time for figure in PERCENTILES if (time := median_of(results[name], runs, figure))})
        for label, name, runs in systems
        if name in results
    ]
    return sorted((line for line in lines if line[1]), key=lambda line: line[1][P50])


def latency(results: Results) -> str:
    names = [name for labels in LATENCY_PANELS.values() for name in labels]
    chart = Chart("Latency", medians_note(results, names) + " Left is better; log scale.")
    for place, (figure, name) in enumerate(PERCENTILES.items()):
        chart.mark(572 + 60 * place, figure, "peer")
        chart.text(582 + 60 * place, name, "faint")
    panels = {heading: latency_lines(results, labels) for heading, labels in LATENCY_PANELS.items()}
    powers = [math.log10(time) for lines in panels.values() for _, times in lines for time in times.values()]
    if not powers:
        return chart.svg()
    least, most = math.floor(min(powers)), math.floor(max(powers)) + 1

    def x_of(time: float) -> float:
        return LEFT + (RIGHT - 70 - LEFT) * (math.log10(time) - least) / (most - least)

    ticks = [10.0**power for power in range(least, most + 1)]
    columns = {P50: RIGHT, P99: WIDTH - MARGIN}
    for heading, lines in panels.items():
        if not lines:
            continue
        chart.heading(heading)
        for figure, x in columns.items():
            chart.text(x, PERCENTILES[figure], "faint", "end")
        for tick in ticks:
            chart.path(f"M{x_of(tick):.1f} {chart.y + 8}v{LINE * len(lines)}", "rule")
        for label, times in lines:
            owner = chart.label(label)
            chart.path(f"M{x_of(times[P50]):.1f} {chart.y - 4}H{x_of(times[P999]):.1f}", f"span {owner}")
            for figure in (P999, P50, P99):
                chart.mark(x_of(times[figure]), figure, owner)
            for figure, x in columns.items():
                chart.text(x, amount(figure, times[figure]), "strong" if owner == "ours" else "", "end")
        chart.y += LINE
        for tick in ticks:
            chart.text(x_of(tick), amount(P50, tick), "faint", "middle")
    return chart.svg()

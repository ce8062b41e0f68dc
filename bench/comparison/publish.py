"""Writes the raw runs, the charts and the tables."""

from pathlib import Path

from . import charts, table
from .processes import Failure
from .results import Results, load, newest_of, save, write_whole

RAW_RUNS = "results.json"
BEGIN = "<!-- scripts/compare --docs writes from here. -->\n"
END = "<!-- scripts/compare --docs writes up to here. -->\n"


def to_folder(folder: Path, results: Results) -> None:
    save(folder / RAW_RUNS, results)
    write_whole(folder / "throughput.svg", charts.throughput(results))
    write_whole(folder / "latency.svg", charts.latency(results))


def to_docs(docs: Path, results: Results) -> None:
    """Rows that `results` lacks, or has from an earlier run, stay as they are."""
    page = docs / "performance.md"
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise Failure(f"{page} has no place for the tables: put back the lines\n{BEGIN}{END}")
    results = newest_of(load(docs / "performance" / RAW_RUNS), results)
    to_folder(docs / "performance", results)
    write_whole(page, f"{before}{BEGIN}\n{table.markdown(results)}\n{END}{after}")

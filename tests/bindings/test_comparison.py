"""What scripts/compare makes of its runs. Nothing is timed, and no peer is needed."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from comparison import charts, publish, table
from comparison.processes import Failure
from comparison.results import Pair, Series, judge, load
from comparison.rows import P50, RATE, ROW_NAMED, Row

DOCS = Path(__file__).resolve().parents[2] / "docs"


def series_of(row: Row, figure: str, *pairs: list[float], began: str = "2999-01-01") -> Series:
    """Each pair has our figure, then those of the first target's rivals."""
    runs = [row.ours, *row.targets[0].rivals]
    named: list[Pair] = [
        {run.name: {figure: value} for run, value in zip(runs, pair, strict=False)} for pair in pairs
    ]
    return Series(began, "commit", "a machine", {}, [], named)


@pytest.fixture
def docs(tmp_path: Path) -> Path:
    shutil.copy(DOCS / "performance.md", tmp_path)
    shutil.copytree(DOCS / "performance", tmp_path / "performance")
    return tmp_path


def test_a_ratio_is_the_median_of_each_pair_against_its_fastest_rival() -> None:
    row = ROW_NAMED["direct"]
    outcome = judge(row, row.targets[0], series_of(row, RATE, [300, 100, 10], [100, 20, 100], [95, 50, 5]))
    assert outcome
    assert (outcome.scores, outcome.score, outcome.is_met) == ([3, 1, 1.9], 1.9, False)


def test_for_latency_the_lowest_rival_counts_and_a_lower_ratio_is_better() -> None:
    row = ROW_NAMED["direct-latency"]
    outcome = judge(row, row.targets[0], series_of(row, P50, [100, 2000, 125]))
    assert outcome
    assert (outcome.score, outcome.rival, outcome.is_met) == (0.8, row.targets[0].rivals[1], True)


def test_a_row_whose_peers_did_not_run_is_not_called_met() -> None:
    row = ROW_NAMED["direct"]
    text = table.markdown({row.name: series_of(row, RATE, [300])}, [row])
    assert "| not measured |" in text
    assert "| met |" not in text


def test_the_page_and_its_charts_are_what_the_raw_runs_give(docs: Path) -> None:
    publish.to_docs(docs, {})
    for name in ("performance.md", "performance/throughput.svg", "performance/latency.svg"):
        assert (docs / name).read_bytes() == (DOCS / name).read_bytes(), (
            "run scripts/compare --report-only --docs"
        )
    for chart in (charts.throughput, charts.latency):
        assert "tuowei2" in "".join(
            ElementTree.fromstring(chart(load(docs / "performance/results.json"))).itertext()
        )


def test_publishing_a_row_keeps_the_others_and_those_that_are_newer(docs: Path) -> None:
    before = load(docs / "performance/results.json")
    new = series_of(ROW_NAMED["direct"], RATE, [3, 1])
    old = series_of(ROW_NAMED["direct-4k"], RATE, [3, 1], began="1999-01-01")
    publish.to_docs(docs, {"direct": new, "direct-4k": old})
    assert load(docs / "performance/results.json") == before | {"direct": new}


def test_a_page_without_its_marks_is_left_alone(docs: Path) -> None:
    (docs / "performance.md").write_text("# Performance\n")
    with pytest.raises(Failure, match="no place for the tables"):
        publish.to_docs(docs, {})
    assert (docs / "performance.md").read_text() == "# Performance\n"

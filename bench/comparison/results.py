"""The raw runs, and what follows from them."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from .rows import RATE, Row, Run, Target

Figures = dict[str, float]
Pair = dict[str, Figures]  # By each run's name. A run that failed is absent.


@dataclass
class Series:
    """One row's pairs."""

    began: str  # In ISO 8601, UTC.
    commit: str
    machine: str
    versions: dict[str, str]  # Of the peers.
    not_installed: list[str]
    pairs: list[Pair] = field(default_factory=list)


Results = dict[str, Series]  # By each row's name.


def load(path: Path) -> Results:
    if not path.exists():
        return {}
    return {name: Series(**series) for name, series in json.loads(path.read_text()).items()}


def write_whole(path: Path, text: str) -> None:
    """An interruption leaves the old file or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def save(path: Path, results: Results) -> None:
    lines = [f"{json.dumps(name)}: {json.dumps(asdict(series))}" for name, series in sorted(results.items())]
    write_whole(path, "{\n" + ",\n".join(lines) + "\n}\n")


def newest_of(*several: Results) -> Results:
    rows = [item for results in several for item in results.items()]
    return dict(sorted(rows, key=lambda item: item[1].began))


def is_at_least_as_good(figure: str, value: float, other: float) -> bool:
    return value >= other if figure == RATE else value <= other


def best_of(pair: Pair, runs: Iterable[Run], figure: str) -> tuple[float, Run] | None:
    found = [(pair[run.name][figure], run) for run in runs if figure in pair.get(run.name, {})]
    return (max if figure == RATE else min)(found, key=lambda each: each[0], default=None)


def median_of(series: Series, runs: Iterable[Run], figure: str) -> float | None:
    """Of each pair's best among `runs`."""
    found = [best[0] for pair in series.pairs if (best := best_of(pair, runs, figure))]
    return median(found) if found else None


def by_system(runs: Iterable[Run]) -> dict[str, list[Run]]:
    systems: dict[str, list[Run]] = {}
    for run in runs:
        systems.setdefault(run.system, []).append(run)
    return systems


@dataclass(frozen=True)
class Outcome:
    ours: float
    theirs: float | None
    rival: Run | None  # The one that was best most often.
    scores: list[float]  # Each pair's ratio, or with no rival its figure.
    is_met: bool | None

    @property
    def score(self) -> float:
        return median(self.scores)


def judge(row: Row, target: Target, series: Series) -> Outcome | None:
    """None unless some pair has both sides."""
    ours, theirs = [], []
    for pair in series.pairs:
        our, their = best_of(pair, [row.ours], target.figure), best_of(pair, target.rivals, target.figure)
        if our and (their or not target.rivals):
            ours.append(our[0])
            theirs += [their] if their else []
    if not ours:
        return None
    scores = [our / their for our, (their, _) in zip(ours, theirs, strict=True)] if theirs else ours
    return Outcome(
        median(ours),
        median(value for value, _ in theirs) if theirs else None,
        Counter(run for _, run in theirs).most_common(1)[0][0] if theirs else None,
        scores,
        None if target.must is None else is_at_least_as_good(target.figure, median(scores), target.must),
    )

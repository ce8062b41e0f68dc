"""Installs what some rows need, and runs them in alternating rounds."""

import os
import platform
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from .processes import Failure, output
from .results import Figures, Pair, Series
from .rows import LATENCY, OURS, Row, Run
from .systems import ROOT, SYSTEMS


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def systems_of(row: Row) -> list[str]:
    return list(dict.fromkeys(run.system for run in [row.ours, *row.others]))


def install_for(rows: Sequence[Row]) -> set[str]:
    """Returns the systems that could not be installed."""
    SYSTEMS[OURS].install()
    missing = set()
    for name in dict.fromkeys(name for row in rows for name in systems_of(row)):
        try:
            SYSTEMS[name].install()
        except Failure as failure:
            say(f"Going on without {name}, which cannot be installed: {failure}")
            missing.add(name)
    return missing


def describe_machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    file_system = output("findmnt", "--noheadings", "--output", "FSTYPE", "--target", "/var/tmp").split()[0]
    kernel = ".".join(platform.release().split(".")[:2])
    return f"two cores of {processor[0]}, Linux {kernel}, {file_system}"


def begin_series(row: Row, missing: set[str]) -> Series:
    commit = "unknown"
    with suppress(Failure):
        commit = output("git", "-C", ROOT, "describe", "--always", "--dirty").strip()
    present = [name for name in systems_of(row) if name not in missing]
    return Series(
        datetime.now(UTC).isoformat(timespec="seconds"),
        commit,
        describe_machine(),
        {name: version() for name in present if (version := SYSTEMS[name].version)},
        sorted(missing.intersection(systems_of(row))),
    )


class Session:
    def __init__(self, missing: set[str], keep: Callable[[Row, Series], None]) -> None:
        self.missing = missing
        self.keep = keep  # Called whenever a series has grown.
        self.failures = 0

    def measure(self, rows: Sequence[Row], pairs: int) -> None:
        rows = [row for row in rows if row.ours.system not in self.missing]
        series = {row: begin_series(row, self.missing) for row in rows}
        first_paced = next((row for row in rows if row.section == LATENCY), None)
        self.attempt(Run(OURS, "managed"))  # The first run after a pause is slow.
        for number in range(pairs):
            say(f"Round {number + 1} of {pairs}")
            shared: dict[Run, Figures | None] = {}
            for row in rows:
                if number >= (row.most_pairs or pairs):
                    continue
                if row is first_paced:
                    time.sleep(3)  # A virtual machine stalls two seconds after much memory is freed.
                pair = self.run_pair(row, shared, ours_first=number % 2 == 0)
                if row.ours.name in pair:  # Or else the row's earlier results stay.
                    series[row].pairs.append(pair)
                    self.keep(row, series[row])

    def run_pair(self, row: Row, shared: dict[Run, Figures | None], *, ours_first: bool) -> Pair:
        """A peer's run serves every row of its round. Ours are made afresh, to lie next to their pair."""
        runs = [run for run in [row.ours, *row.others] if run.system not in self.missing]
        for run in runs if ours_first else reversed(runs):
            if run.system == OURS or run not in shared:
                shared[run] = self.attempt(run)
        return {run.name: figures for run in runs if (figures := shared[run])}

    def attempt(self, run: Run) -> Figures | None:
        os.sync()  # So that no run pays for the writes of the one before.
        try:
            report = SYSTEMS[run.system].run(run)
        except Failure as failure:
            say(f"FAILED: {failure}")
            self.failures += 1
            return None
        counts = ("sent", "received", "errors", "seconds")
        figures = {
            name: value
            for name, value in report.items()
            if isinstance(value, int | float) and name not in counts
        }
        say(f"  {run.name:<66} " + "  ".join(f"{name} {value}" for name, value in figures.items()))
        return figures

import argparse
import os
import signal
import sys

from . import publish, table
from .measure import Session, install_for, say
from .processes import Failure
from .results import Results, Series, load, save, write_whole
from .rows import ROW_NAMED, ROWS, Row
from .systems import PEERS_BUILD, ROOT

RESULTS = PEERS_BUILD / "results"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/compare",
        description="Installs the peers, and alternates them with tuowei2 on two idle cores.\n"
        f"The table, the charts and the raw runs go to {RESULTS}.\n"
        "Rows that are not run keep their last results.",
        epilog="rows:\n" + "\n".join(f"  {row.name:<29}{row.work.replace('`', '')}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", metavar="ROW", nargs="*", help="the rows to run (default all)")
    parser.add_argument("--pairs", metavar="N", type=int, default=7, help="runs of each side (default 7)")
    parser.add_argument("--docs", action="store_true", help="also update docs/performance.md and its charts")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--install-only", action="store_true", help="install and build, and run nothing")
    only.add_argument("--report-only", action="store_true", help="report the last results, and run nothing")
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in ROW_NAMED]:
        parser.error(f"there is no row {unknown[0]!r}: see --help")
    if given.pairs < 1:
        parser.error("--pairs must be at least 1")
    return given


def measure(chosen: list[Row], pairs: int, results: Results) -> int:
    """Returns the exit status."""

    def keep(row: Row, series: Series) -> None:
        results[row.name] = series
        save(RESULTS / publish.RAW_RUNS, results)

    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise Failure("this needs two cores")
    session = Session(install_for(chosen), keep)
    os.sched_setaffinity(0, cores[:2])
    try:
        session.measure(chosen, pairs)
    except KeyboardInterrupt:
        say("Interrupted. The pairs that were complete are kept.")
        return 130
    if session.failures:
        say(f"{session.failures} runs failed, and are left out.")
    return 1 if session.failures else 0


def main() -> int:
    given = parse_arguments()
    chosen = [row for row in ROWS if row.name in given.rows or not given.rows]
    if given.install_only:
        return 1 if install_for(chosen) else 0
    results = load(RESULTS / publish.RAW_RUNS)
    status = 0 if given.report_only else measure(chosen, given.pairs, results)
    publish.to_folder(RESULTS, results)
    write_whole(RESULTS / "table.md", table.markdown(results))
    print(table.markdown(results, chosen))
    if given.docs and status != 0:
        say("The docs are unchanged. To put these results there anyway: scripts/compare --report-only --docs")
    elif given.docs:
        publish.to_docs(ROOT / "docs", results)
    return status


def interrupt(*_: object) -> None:
    """Only once, so that servers are stopped and their files removed."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    for stop in STOP_SIGNALS:
        signal.signal(stop, interrupt)
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"scripts/compare: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)

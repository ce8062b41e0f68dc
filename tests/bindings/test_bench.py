"""The benchmark of the languages, with too few messages to time."""

import sys

from support import CHECKOUT, output


def test_sweep_moves_and_checks_messages_in_every_language() -> None:
    sweep = CHECKOUT / "bench/languages/sweep.py"
    table = output(sys.executable, "-B", sweep, "--scale", "0.0005", "--shapes", "headers", "retries")
    assert [line.split()[0] for line in table.splitlines()] == ["headers", "c", "java", "python", "jsonl"]

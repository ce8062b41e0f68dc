"""Times other shapes than the `managed` row's through each language, and prints messages a second.

Run tests/bindings/run first, and then this with build-python/venv/bin/python.
"""

import argparse

from shapes import Shape
from stage import runner

LANGUAGES = ("c", "java", "python", "jsonl")
STORED, HANDLED = 1, 3

# Each with its count for C and Java, and for Python and the command line.
SHAPES = {
    "plain": (Shape(), 4_000_000, 300_000),
    "empty": (Shape(size=0), 4_000_000, 300_000),
    "1KB": (Shape(size=1 << 10), 500_000, 150_000),
    "16KB": (Shape(size=16 << 10), 30_000, 10_000),
    "1MB": (Shape(size=1 << 20), 400, 150),
    "8MB": (Shape(size=8 << 20), 50, 20),
    "headers": (Shape(long_keys=1), 1_000_000, 150_000),
    "threads": (Shape(threads=4), 2_000_000, 300_000),
    "retries": (Shape(retries=1), 2_000_000, 300_000),
    "stored": (Shape(wait=STORED), 200_000, 30_000),
    "handled": (Shape(wait=HANDLED), 200_000, 30_000),
}
NOT_FOR_JSONL = ("retries", "stored")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=LANGUAGES)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies each count")
    given = parser.parse_args()
    print(f"{'':8}" + "".join(f"{name:>11}" for name in given.shapes))
    for language in given.languages:
        print(f"{language:8}", end="")
        with runner(language) as run:
            for name in given.shapes:
                shape, many, few = SHAPES[name]
                count = max(1, round(given.scale * (many if language in ("c", "java") else few)))
                if language == "java":
                    run(count, shape)  # For its compiler.
                skipped = language == "jsonl" and name in NOT_FOR_JSONL
                print(f"{'-':>11}" if skipped else f"{run(count, shape):11,.0f}", end="", flush=True)
        print()


if __name__ == "__main__":
    main()

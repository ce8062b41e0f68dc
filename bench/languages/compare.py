"""Times the `managed` row from Java against C++, or from Python or the command line against Redis Streams.

Run tests/bindings/run first, and then this with build-python/venv/bin/python. The peer needs redis-server.
`jsonl --once ours` needs only build/.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shapes import Shape
from stage import BUILD, output, runner

COUNTS = {"java": 20_000_000, "c++": 20_000_000, "python": 1_000_000, "jsonl": 500_000, "redis-py": 100_000}
PEERS = {"java": "c++", "python": "redis-py", "jsonl": "redis-py"}


@contextmanager
def timer(side: str, concurrency: int) -> Iterator[Callable[[], float]]:
    count = COUNTS[side]
    if side == "c++":
        command = (BUILD / "tuowei2-bench", "managed", "--json", "--count", str(count))
        yield lambda: json.loads(output(*command))["per_second"]
        return
    with runner(side) as run:
        for _ in range(2 if side == "java" else 0):  # Its end makes the compiler start again, once.
            run(count // 4, Shape())
        yield lambda: run(count, Shape(threads=concurrency) if side == "jsonl" else Shape())


def once(side: str, concurrency: int) -> dict[str, object]:
    with timer(side, concurrency) as rate:
        count = COUNTS[side]
        return {"name": side, "sent": count, "received": count, "errors": 0, "per_second": round(rate())}


def paired(language: str, pairs: int, concurrency: int) -> dict[str, object]:
    with timer(language, concurrency) as ours, timer(PEERS[language], concurrency) as theirs:
        rates = [(ours(), theirs()) for _ in range(pairs)]
    ratios = [rate / peer for rate, peer in rates]
    return {
        "name": language,
        "per_second": round(statistics.median(rate for rate, _ in rates)),
        "peer": PEERS[language],
        "peer_per_second": round(statistics.median(peer for _, peer in rates)),
        "ratio": round(statistics.median(ratios), 2),
        "ratio_range": [round(min(ratios), 2), round(max(ratios), 2)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=PEERS)
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--once", choices=["ours", "peer"], help="one run of one side; it fails on any error")
    # The peer reads and acks in batches, and so does `consume --concurrency`.
    parser.add_argument("--concurrency", type=int, default=250, help="of `consume`, for jsonl")
    given = parser.parse_args()
    side = given.language if given.once == "ours" else PEERS[given.language]
    if given.once:
        print(json.dumps(once(side, given.concurrency)))
    else:
        print(json.dumps(paired(given.language, given.pairs, given.concurrency)))


if __name__ == "__main__":
    main()

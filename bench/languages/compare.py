"""Times Java against C++, or Python against Redis Streams through redis-py, in alternating runs.

Run tests/bindings/run first, and then this with build-python/venv/bin/python. The second needs redis-server.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout


@contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(ends: list[subprocess.Popen[str]], order: str, wanted: str) -> None:
    for end in ends:
        print(order, file=end.stdin, flush=True)
    for end in ends:
        assert end.stdout
        if (answer := end.stdout.readline().strip()) != wanted:
            sys.exit(f"{end.args!r} answered {answer!r}, not {wanted!r}")


def rate(ends: list[subprocess.Popen[str]], address: str, count: int, finish: Callable[[], None]) -> float:
    ask(ends, f"{address}\n{count}", "ready")
    began = time.monotonic()
    ask(ends, "start", "0")  # Its count of errors.
    finish()
    return count / (time.monotonic() - began)


def through_tuowei2(ends: list[subprocess.Popen[str]], count: int) -> float:
    with TemporaryDirectory(dir="/var/tmp") as folder:
        address = f"{folder}/socket"

        def cli(*words: str) -> str:
            return output(BUILD / "tuowei2-cli", *words, "--json", "--registry-address", address)

        def wait_until_durable() -> None:
            while '"backlog":0' not in cli("group", "ls"):
                pass
            cli("group", "create", "after", "--event", "nothing")  # Answered once all before it is on disk.

        with running(
            BUILD / "tuowei2d",
            "--registry-address",
            address,
            "--persist-dir",
            folder,
            "--set",
            "log-level=error",
        ):
            cli("group", "create", "bench", "--event", "bench.*")
            return rate(ends, address, count, wait_until_durable)


def through_redis(ends: list[subprocess.Popen[str]], count: int) -> float:
    with TemporaryDirectory(dir="/var/tmp") as folder:
        address = f"{folder}/socket"
        persistence = [
            "--save",
            "",
            "--appendonly",
            "yes",
            "--appendfsync",
            "everysec",
            "--auto-aof-rewrite-percentage",
            "0",
        ]
        with running(
            "redis-server", "--port", "0", "--unixsocket", address, "--dir", folder, *persistence
        ) as server:
            assert server.stdout
            next(line for line in server.stdout if "ready to accept" in line.lower())
            return rate(ends, address, count, lambda: None)


def through_cpp(count: int) -> float:
    report = json.loads(output(BUILD / "tuowei2-bench", "managed", "--json", "--count", str(count)))
    return float(report["per_second"])


def java_command(folder: str) -> list[str]:
    with zipfile.ZipFile(HERE.parents[1] / "bindings/java/example/target/order-service.jar") as application:
        application.extractall(folder)
    jars = f"{folder}/BOOT-INF/lib/*"
    output("javac", "-cp", jars, "-d", folder, HERE / "Managed.java")
    return ["java", "-cp", f"{folder}:{jars}", "Managed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=["java", "python"])
    parser.add_argument("--pairs", type=int, default=7)
    given = parser.parse_args()
    with ExitStack() as stack:

        def start_ends(command: list[str], prefix: str = "") -> list[subprocess.Popen[str]]:
            return [stack.enter_context(running(*command, prefix + role)) for role in ("consume", "send")]

        if given.language == "java":
            ours = start_ends(java_command(stack.enter_context(TemporaryDirectory())))
            through_tuowei2(ours, 3_000_000)  # Warms the two virtual machines.
            pairs = [(through_tuowei2(ours, 6_000_000), through_cpp(6_000_000)) for _ in range(given.pairs)]
        else:
            command = [sys.executable, str(HERE / "managed.py")]
            ours, theirs = start_ends(command), start_ends(command, "redis_")
            pairs = [
                (through_tuowei2(ours, 1_000_000), through_redis(theirs, 100_000)) for _ in range(given.pairs)
            ]
    ratios = [rate / peer for rate, peer in pairs]
    report = {
        "name": f"managed-{given.language}",
        "per_second": round(statistics.median(rate for rate, _ in pairs)),
        "peer_per_second": round(statistics.median(peer for _, peer in pairs)),
        "ratio": round(statistics.median(ratios), 2),
        "ratio_range": [round(min(ratios), 2), round(max(ratios), 2)],
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()

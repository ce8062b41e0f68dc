"""One timed run: a private server, a sender and a consumer. It ends when all is acked and on disk."""

import json
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from shapes import HEADERS, KEY_COUNT, Shape

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"
CORES = sorted(os.sched_getaffinity(0))

Process: TypeAlias = subprocess.Popen[str]
Run: TypeAlias = Callable[[int, Shape], float]
"""Moves that many messages, checks them, and gives the rate. It exits if one is lost or out of order."""


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout


def as_client(*command: str | Path) -> list[str | Path]:
    """As in tuowei2-bench: with exactly two cores, the clients share one and the server has the other."""
    return ["taskset", "--cpu-list", str(CORES[0]), *command] if len(CORES) == 2 else list(command)


def place_server(server: Process) -> None:
    if len(CORES) == 2:
        os.sched_setaffinity(server.pid, CORES[1:])  # Only its main thread.


@contextmanager
def running(*command: str | Path) -> Iterator[Process]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def cli(address: str, *words: str | Path) -> list[str | Path]:
    return [BUILD / "tuowei2-cli", *words, "--registry-address", address]


@contextmanager
def supervisor() -> Iterator[str]:
    with TemporaryDirectory(dir="/var/tmp") as folder:
        address = f"{folder}/socket"
        settings = ("--registry-address", address, "--persist-dir", folder, "--set", "log-level=error")
        with running(BUILD / "tuowei2d", *settings) as server:
            while subprocess.run(cli(address, "status"), capture_output=True).returncode != 0:
                if server.poll() is not None:
                    sys.exit("tuowei2d has ended")
            output(*cli(address, "group", "create", "bench", "--event", "bench.*"))
            place_server(server)
            yield address


def wait_until_durable(address: str) -> None:
    while '"backlog":0' not in output(*cli(address, "group", "ls", "--json")):
        pass
    output(*cli(address, "group", "create", "after", "--event", "nothing"))  # Answered once all is on disk.


def ask(ends: list[Process], order: str, wanted: str) -> None:
    for end in ends:
        print(order, file=end.stdin, flush=True)
    for end in reversed(ends):  # The sender first, without which the consumer would never answer.
        assert end.stdout
        if (answer := end.stdout.readline().strip()) != wanted:
            sys.exit(f"{end.args!r} answered {answer!r}, not {wanted!r}")


def drive(ends: list[Process], address: str, count: int, shape: Shape) -> float:
    """Returns when it began."""
    ask(ends, f"{address}\n{count} {' '.join(map(str, shape))}", "ready")
    began = time.monotonic()
    ask(ends, "start", "0")  # Its count of errors.
    return began


def through_tuowei2(ends: list[Process], count: int, shape: Shape) -> float:
    with supervisor() as address:
        began = drive(ends, address, count, shape)
        wait_until_durable(address)
        return count / (time.monotonic() - began)


def through_redis(ends: list[Process], count: int, shape: Shape) -> float:
    with TemporaryDirectory(dir="/var/tmp") as folder:
        address = f"{folder}/socket"
        place = ("--port", "0", "--unixsocket", address, "--dir", folder, "--save", "")
        log = ("--appendonly", "yes", "--appendfsync", "everysec", "--auto-aof-rewrite-percentage", "0")
        with running("redis-server", *place, *log) as server:
            assert server.stdout
            next(line for line in server.stdout if "ready to accept" in line.lower())
            place_server(server)
            began = drive(ends, address, count, shape)
            return count / (time.monotonic() - began)


def through_cli(count: int, shape: Shape) -> float:
    """From a file into a file, with the start of both programs."""
    keys = shape.keys()
    headers = f',"headers":{json.dumps(HEADERS)}' if shape.long_keys else ""

    def payload(number: int) -> str:
        return f"{number:08x}{'.' * (shape.size - 16)}{number:08x}" if shape.size else ""

    with TemporaryDirectory(dir="/var/tmp") as folder, supervisor() as address:
        sent, received = Path(folder, "sent"), Path(folder, "received")
        with sent.open("w") as lines:
            for number in range(count):
                fields = f'"key":"{keys[number % KEY_COUNT]}","payload":"{payload(number)}"{headers}'
                lines.write(f'{{"event":"bench.created",{fields}}}\n')
        send = as_client(*cli(address, "send", "--jsonl", sent, *(["--sync"] if shape.wait else [])))
        limits = ("--count", str(count), "--concurrency", str(shape.threads))
        consume = as_client(*cli(address, "consume", "--group", "bench", *limits))
        began = time.monotonic()
        with (
            received.open("w") as lines,
            subprocess.Popen(consume, stdout=lines, stderr=subprocess.DEVNULL) as consumer,
        ):
            try:
                output(*send)
                consumer.wait()
            finally:
                consumer.kill()
        wait_until_durable(address)
        seconds = time.monotonic() - began

        due = list(range(KEY_COUNT))
        with received.open() as lines:
            for message in map(json.loads, lines):
                key = int(message["key"])
                if message["payload"] != payload(due[key]):
                    sys.exit(f"message {message['messageId']} is damaged or out of order")
                due[key] += KEY_COUNT
        if min(due) != count:
            sys.exit(f"message number {min(due)} did not arrive")
        return count / seconds


def end_command(language: str, folder: str) -> list[str | Path]:
    if language == "c":
        library = BUILD / "src/client"
        linking = (f"-L{library}", f"-Wl,-rpath,{library}", "-ltuowei2", "-pthread")
        output("cc", "-O2", f"-I{ROOT}/include", HERE / "managed.c", "-o", f"{folder}/managed", *linking)
        return [f"{folder}/managed"]
    if language == "java":
        with zipfile.ZipFile(ROOT / "bindings/java/example/target/order-service.jar") as application:
            application.extractall(folder)
        jars = f"{folder}/BOOT-INF/lib/*"
        output("javac", "-cp", jars, "-d", folder, HERE / "Managed.java")
        return ["java", "-cp", f"{folder}:{jars}", "Managed"]
    return [sys.executable, HERE / "managed.py"]


@contextmanager
def runner(language: str) -> Iterator[Run]:
    """For c, java, python, jsonl or redis-py. The ends live from one run to the next, and so stay warm."""
    if language == "jsonl":
        yield through_cli
        return
    with ExitStack() as stack:
        command = end_command(language, stack.enter_context(TemporaryDirectory()))
        prefix, run = ("redis_", through_redis) if language == "redis-py" else ("", through_tuowei2)
        roles = (prefix + "consume", prefix + "send")
        yield partial(run, [stack.enter_context(running(*as_client(*command, role))) for role in roles])

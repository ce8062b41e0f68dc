"""Programs that end with their caller's interest in them."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

PATIENCE_SECONDS = 120
Command = Sequence[str | Path]


class Failure(Exception):
    """A program could not be installed, started or run to its end."""


def describe(command: Command) -> str:
    return shlex.join(map(str, command))


@contextmanager
def started(command: Command, out: IO[str], err: IO[str]) -> Iterator[subprocess.Popen[bytes]]:
    """In a process group of its own, which is ended whole."""
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, process_group=0)
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)  # A script then removes its files.
            process.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def content(file: IO[str]) -> str:
    """Leaves the file's offset alone, because a child may be writing there."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def output(*command: str | Path) -> str:
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err, started(command, out, err) as process:
        try:
            status = process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise Failure(f"{describe(command)} did not end within {PATIENCE_SECONDS} s") from None
        if status != 0:
            said = (content(out) + content(err))[-2000:]
            raise Failure(f"{describe(command)} ended with {status}:\n{said}")
        return content(out)


def install(*command: str | Path) -> None:
    """On the user's terminal, because it may be slow, or ask for a password."""
    try:
        subprocess.run(command, stdout=2, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failure(f"{describe(command)} failed") from error


@contextmanager
def serving(command: Command, ready: str) -> Iterator[str]:
    """Yields its log, once that has the words `ready`."""
    with TemporaryFile("w+") as log, started(command, log, log) as server:
        deadline = time.monotonic() + 20
        while ready not in content(log).lower():
            if server.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{describe(command)} did not start:\n{content(log)}")
            time.sleep(0.005)
        yield content(log)

"""How each system is installed, and how one run of it is made."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import rows
from .processes import Failure, install, output, serving
from .rows import Run

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
PEERS = ROOT / "bench/peers"
PEERS_BUILD = Path(os.environ.get("PEERS_BUILD_FOLDER", ROOT / "build-peers")).absolute()
NATIVE_BUILD = PEERS_BUILD / "native"
NATS_SERVER = ROOT / ".cache/nats-server/usr/sbin/nats-server"
REDIS_SERVER = PEERS_BUILD / "bin/redis-server"
LANGUAGES = ROOT / "bench/languages/compare.py"
BINDINGS_PYTHON = ROOT / "build-python/venv/bin/python"

Report = dict[str, Any]


@dataclass(frozen=True)
class System:
    install: Callable[[], None]
    run: Callable[[Run], Report]
    version: Callable[[], str] | None = None


def report_of(*command: str | Path) -> Report:
    text = output(*command)
    try:
        report: Report = json.loads(text.splitlines()[-1])
    except (IndexError, ValueError):
        raise Failure(f"{command[0]} printed no report, but {text!r}") from None
    if report.get("errors", 0) != 0:
        raise Failure(f"{command[0]} lost or damaged messages: {text}")
    return report


@cache
def setup(profile: str) -> None:
    install(ROOT / "scripts/setup", profile)


@cache
def install_ours() -> None:
    setup("test")
    if not (BUILD / "build.ninja").exists():
        install("meson", "setup", BUILD, ROOT)
    install("ninja", "-C", BUILD, "--quiet", "tuowei2d", "tuowei2-cli", "tuowei2-bench")


def install_native(program: str, profile: str = "build") -> None:
    setup(profile)
    if not (NATIVE_BUILD / program).exists():  # Its library may have only just come.
        again = ["--reconfigure"] if (NATIVE_BUILD / "build.ninja").exists() else []
        output("meson", "setup", *again, NATIVE_BUILD, PEERS / "native")
    install("ninja", "-C", NATIVE_BUILD, "--quiet", program)


@cache
def install_redis() -> None:
    install_native("redis", "redis")
    # Debian's redis-server is this same link, in a package that would also start a service.
    REDIS_SERVER.parent.mkdir(exist_ok=True)
    REDIS_SERVER.unlink(missing_ok=True)
    REDIS_SERVER.symlink_to("/usr/bin/redis-check-rdb")


def install_scripted(peer: str, profile: str = "java") -> None:
    setup(profile)
    install(PEERS / peer / "run", "build")


@cache
def install_bindings() -> None:
    install_ours()
    sources = output("git", "-C", ROOT, "ls-files", "-z", "bindings").split("\0")[:-1]
    inputs = [*map(ROOT.joinpath, sources), BUILD / "tuowei2d", BUILD / "src/client/libtuowei2.so"]
    newest = max(path.stat().st_mtime for path in inputs)
    if not any(wheel.stat().st_mtime > newest for wheel in ROOT.glob("build-python/*.whl")):
        install(ROOT / "tests/bindings/run", "--collect-only", "--quiet")


def install_redis_py() -> None:
    install_redis()
    install_bindings()


def core(place: int) -> str:
    return str(sorted(os.sched_getaffinity(0))[place])


def on_server_core(run: Run) -> list[str]:
    return ["taskset", "-c", core(rows.PLACEMENTS[run.placement][2])]


@contextmanager
def redis_server(run: Run, folder: str) -> Iterator[str]:
    options = {
        "port": "0",
        "unixsocket": f"{folder}/socket",
        "dir": folder,
        "save": "",
        "appendonly": "yes",
        "appendfsync": run.fsync or "everysec",
        "auto-aof-rewrite-percentage": "0",
    }
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    with serving([*on_server_core(run), REDIS_SERVER, *words], "ready to accept"):
        yield options["unixsocket"]


@contextmanager
def nats_server(run: Run, folder: str) -> Iterator[str]:
    words = ["--addr", "127.0.0.1", "--port", "-1", "--jetstream", "--store_dir", folder]
    with serving([*on_server_core(run), NATS_SERVER, *words], "server is ready") as log:
        yield "nats://" + re.findall(r"127\.0\.0\.1:\d+", log)[0]


def no_server(_: Run, folder: str) -> AbstractContextManager[str]:
    return nullcontext(f"{folder}/peer")


def run_ours(run: Run) -> Report:
    """Given two cores, it puts its server apart by itself."""
    confined = on_server_core(run) if run.placement == "one-core" else []
    with TemporaryDirectory(dir="/var/tmp") as folder:
        return report_of(
            *confined, BUILD / "tuowei2-bench", "--json", "--dir", folder, *run.arguments.split()
        )


def settle() -> None:
    """Not for a paced run, which needs few pages, and would be stalled as the host takes the rest back."""
    with TemporaryDirectory(dir="/var/tmp") as folder:
        output(PEERS / "settle", folder, "400")


def run_native(program: str, server: Callable[[Run, str], AbstractContextManager[str]], run: Run) -> Report:
    places = zip(("sender", "receiver", "relay"), rows.PLACEMENTS[run.placement], strict=True)
    cores = [f"--{role}-core={core(place)}" for role, place in places]
    with TemporaryDirectory(dir="/var/tmp") as folder, server(run, folder) as address:
        if server is not no_server and "--rate" not in run.arguments:
            settle()
        return report_of(NATIVE_BUILD / program, address, *run.arguments.split(), *cores)


def run_languages(python: str | Path, run: Run) -> Report:
    if run.system in (rows.JSONL, rows.REDIS_PY):  # These write files through the page cache.
        settle()
    path = f"PATH={REDIS_SERVER.parent}:{os.environ['PATH']}"
    return report_of("env", path, python, LANGUAGES, *run.arguments.split())


def version_in(text: str) -> str:
    return str(re.findall(r"\d+(?:\.\d+)+", text)[0])


def serverless(program: str, profile: str = "build", version: Callable[[], str] | None = None) -> System:
    return System(partial(install_native, program, profile), partial(run_native, program, no_server), version)


def scripted(peer: str, pinned_in: str, pinned_after: str, profile: str = "java") -> System:
    return System(
        partial(install_scripted, peer, profile),
        lambda run: report_of(PEERS / peer / "run", run.arguments),
        lambda: version_in((PEERS / peer / pinned_in).read_text().partition(pinned_after)[2]),
    )


SYSTEMS = {
    rows.OURS: System(install_ours, run_ours),
    rows.JSONL: System(install_ours, partial(run_languages, sys.executable)),
    rows.JAVA: System(install_bindings, partial(run_languages, sys.executable)),
    rows.PYTHON: System(install_bindings, partial(run_languages, BINDINGS_PYTHON)),
    rows.REDIS_PY: System(install_redis_py, partial(run_languages, BINDINGS_PYTHON)),
    rows.REDIS: System(
        install_redis,
        partial(run_native, "redis", redis_server),
        lambda: version_in(output(REDIS_SERVER, "--version")),
    ),
    rows.NATS: System(
        partial(install_native, "nats", "nats"),
        partial(run_native, "nats", nats_server),
        lambda: version_in(output(NATS_SERVER, "--version")),
    ),
    rows.FLOOR: serverless("floor"),
    rows.SOCKET: serverless("socket"),
    rows.ZEROMQ: serverless(
        "zeromq", "zeromq", lambda: version_in(output("pkgconf", "--modversion", "libzmq"))
    ),
    rows.AERON: scripted("aeron", "run", "version="),
    rows.ARCHIVE: scripted("aeron", "run", "version="),
    rows.CHRONICLE: scripted("chronicle", "pom.xml", "chronicle-queue"),
    rows.ICEORYX: scripted("iceoryx2", "Cargo.toml", "[dependencies]", "build"),
}

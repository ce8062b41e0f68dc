"""What is tested comes from the wheel, the .deb and the jars, and runs outside the checkout."""

import os
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import tuowei2
from support import CHECKOUT, PATIENCE, SPRING_JAR, Process, Start, output


@pytest.fixture
def start() -> Iterator[Start]:
    started: list[Process] = []

    def starting(*command: str | Path) -> Process:
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield starting
    for process in started:
        with process:
            process.kill()


@pytest.fixture(autouse=True)
def folder(monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """A short path, as a socket needs. Every client and child finds its private supervisor there."""
    with TemporaryDirectory(prefix="tuowei2-") as name:
        for variable in [variable for variable in os.environ if variable.startswith("TUOWEI2_")]:
            monkeypatch.delenv(variable)
        monkeypatch.setenv("TUOWEI2_REGISTRY_ADDRESS", f"{name}/socket")
        monkeypatch.setenv("TUOWEI2_CONNECT_TIMEOUT_MS", str(PATIENCE * 1000))
        monkeypatch.setenv("TUOWEI2_SEGMENT_SIZE", "4MB")
        monkeypatch.setenv("STATE_DIRECTORY", name)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
        monkeypatch.chdir(name)
        yield Path(name)


@pytest.fixture
def supervisor(folder: Path, start: Start) -> Process:
    process = start("tuowei2d")
    output("tuowei2-cli", "status")
    return process


@pytest.fixture
def client(supervisor: Process) -> Iterator[tuowei2.Client]:
    with tuowei2.Client(send_timeout=f"{PATIENCE}s") as made:
        yield made


@pytest.fixture(scope="session")
def deb(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The package, unpacked: its files, and DEBIAN/."""
    root = tmp_path_factory.mktemp("deb")
    (package,) = CHECKOUT.glob(f"build/tuowei2_{tuowei2.__version__}_*.deb")
    output("dpkg-deb", "--raw-extract", package, root)
    return root


@pytest.fixture(scope="session")
def libdir(deb: Path) -> Path:
    return next(deb.glob("usr/lib/**/libtuowei2.so")).parent


@pytest.fixture(scope="session")
def compile_c(libdir: Path) -> Callable[[str], Path]:
    """Builds a C example against the package, with the flags that pkg-config gives."""

    def compiling(name: str) -> Path:
        flags = output("pkg-config", "--cflags", "--libs", libdir / "pkgconfig/tuowei2.pc").split()
        program = libdir / f"c_{name}"
        output("cc", CHECKOUT / f"examples/c/{name}.c", "-o", program, *flags, f"-Wl,-rpath,{libdir}")
        return program

    return compiling


@pytest.fixture(scope="session")
def java(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    """A command whose class path has only tuowei2-core and Jackson, and Peer."""
    jars = tmp_path_factory.mktemp("jars")
    with zipfile.ZipFile(SPRING_JAR) as application:
        for name in application.namelist():
            if Path(name).name.startswith(("tuowei2-core", "jackson-")):
                (jars / Path(name).name).write_bytes(application.read(name))
    sources = [CHECKOUT / "tests/bindings/Peer.java", CHECKOUT / "bench/languages/Managed.java"]
    output(
        "javac",
        "-J-XX:TieredStopAtLevel=1",
        "-Xlint:all",
        "-Werror",
        "-cp",
        f"{jars}/*",
        "-d",
        jars,
        *sources,
    )
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{jars}:{jars}/*"]

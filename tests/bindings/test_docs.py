"""Every sample of the manual runs as it is printed, against the packages and a supervisor of its own."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest

from manual import BLOCKS, PAGES, Block, prose_of
from support import CHECKOUT, PATIENCE, output

CODE = [block for block in BLOCKS if block.language != "text" and not block.excuse]
FILES = [block for block in CODE if block.file]
SAMPLES = [block for block in CODE if not block.file]


@pytest.fixture(scope="session")
def cpp_samples(libdir: Path) -> Path:
    """One program for them all, which takes the name of the one to run."""
    source = """
        #include <iostream>
        #include <tuowei2/tuowei2.hpp>
        using namespace std::chrono_literals;
        int main(int, char** argv) {
        tuowei2::Client client;
    """
    for block in SAMPLES:
        if block.language == "cpp":
            source += f'if (argv[1] == std::string{{"{block}"}}) {{\n'
            source += f'#line {block.line + 1} "{block.page}"\n{block.code}}}\n'
    program = libdir / "samples"
    program.with_suffix(".cpp").write_text(source + "}\n")
    flags = output("pkg-config", "--cflags", "--libs", libdir / "pkgconfig/tuowei2.pc").split()
    output("g++", "-std=c++20", "-Wall", "-Wextra", "-Werror", f"{program}.cpp", "-o", program, *flags)
    return program


def command_for(block: Block, request: pytest.FixtureRequest) -> list[str | Path]:
    source = Path(f"sample.{block.language}")
    source.write_text(block.code)
    match block.language:
        case "cpp":
            return [request.getfixturevalue("cpp_samples"), str(block)]
        case "java":
            return [*request.getfixturevalue("java"), source]
        case "python":
            return [sys.executable, "-u", "-X", "dev", source]
        case "sh":
            return ["bash", "-euo", "pipefail", source]
        case "yaml":
            return ["tuowei2-cli", "--config", source, "status"]
    pytest.fail(f"nothing runs {block}: see Samples in CONTRIBUTING.md")


def has_in_order(text: str, parts: list[str]) -> bool:
    return re.search(".*".join(map(re.escape, parts)), text, re.DOTALL) is not None


def catches_sigterm(pid: int) -> bool:
    (mask,) = re.findall(r"SigCgt:\s+(\w+)", Path(f"/proc/{pid}/status").read_text())
    return int(mask, 16) >> (signal.SIGTERM - 1) & 1 == 1


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("block", SAMPLES, ids=str)
def test_sample_runs_and_prints_what_it_says(
    block: Block, deb: Path, libdir: Path, request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PKG_CONFIG_PATH", str(libdir / "pkgconfig"))
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(deb / "usr"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libdir))
    monkeypatch.setenv("TUOWEI2_SEND_TIMEOUT", f"{PATIENCE}s")
    for file in FILES:
        Path(file.file).write_text(file.code)
    Path("build").symlink_to(CHECKOUT / "build")
    command = command_for(block, request)
    if not re.search(r"^\S*tuowei2d ", block.code, re.MULTILINE):
        request.getfixturevalue("supervisor")

    # A file and a process group, because a shell sample may leave programs running.
    printed = Path("printed")
    with printed.open("w") as stdout:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, process_group=0)
    try:
        if "Until SIGTERM" in block.code:
            wait_until(lambda: has_in_order(printed.read_text(), block.prints))
            wait_until(lambda: catches_sigterm(process.pid))
            process.terminate()
        assert process.wait(PATIENCE) == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert has_in_order(printed.read_text(), block.prints)
    assert block.prints or block.language in ("sh", "yaml"), "say what it prints"


@pytest.mark.parametrize("block", FILES, ids=str)
def test_file_is_used_by_a_shell_sample(block: Block) -> None:
    assert [file.file for file in FILES].count(block.file) == 1
    assert any(block.file in sample.code for sample in SAMPLES if sample.language == "sh")


def test_no_block_is_overlooked_and_few_are_excused() -> None:
    assert [page.name for page in PAGES if re.search("^[ >]*(```|~~~)", prose_of(page), re.MULTILINE)] == []
    assert {block.language for block in SAMPLES} >= {"cpp", "java", "python", "sh", "yaml"}
    excused = [str(block) for block in BLOCKS if block.excuse]
    assert len(excused) <= 8, excused

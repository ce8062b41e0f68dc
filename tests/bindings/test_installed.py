"""What the .deb holds, which is what `meson install` installs."""

import socket
from collections.abc import Callable
from pathlib import Path

import pytest

import tuowei2
from support import CHECKOUT, PATIENCE, Process, Start, output


def test_supervisor_of_the_unit_says_when_it_is_ready_and_serves_a_cmake_project(
    deb: Path, libdir: Path, folder: Path, start: Start, monkeypatch: pytest.MonkeyPatch
) -> None:
    unit = next(deb.glob("**/systemd/system/tuowei2.service")).read_text().splitlines()
    (line,) = (line.removeprefix("ExecStart=") for line in unit if line.startswith("ExecStart="))
    command = [f"{deb}{word}" if word.startswith("/") else word for word in line.split()]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
        start(*command, "--set", "allow-groups=0")  # Only installing makes the group tuowei2.
        assert systemd.recv(64) == b"READY=1"

    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(orders CXX)
        find_package(tuowei2 {tuowei2.__version__} REQUIRED)
        add_executable(orders "{CHECKOUT}/examples/orders/order_service.cpp")
        target_link_libraries(orders tuowei2::tuowei2)
    """)
    output("cmake", "-S.", "-Bout", "-GNinja", f"-DCMAKE_PREFIX_PATH={deb}/usr")
    output("cmake", "--build", "out")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libdir))
    cli = deb / "usr/bin/tuowei2-cli"
    output(cli, "group", "create", "all", "--event", "order.*")
    output("out/orders")
    assert len(output(cli, "consume", "--group", "all", "--count", "200").splitlines()) == 200


def test_c_example_of_the_direct_lane_loses_nothing(
    supervisor: Process, start: Start, compile_c: Callable[[str], Path]
) -> None:
    program = compile_c("direct")
    publisher = start(program, "publish")
    assert output(program, "subscribe") == "100000 ticks, with a volume of 5000050000\n"
    assert publisher.wait(PATIENCE) == 0


def test_package_makes_its_user_and_keeps_edited_settings(deb: Path) -> None:
    assert "systemd-sysusers" in (deb / "DEBIAN/postinst").read_text()
    assert (deb / "DEBIAN/conffiles").read_text() == "/etc/tuowei2/tuowei2.yaml\n"


def test_every_program_has_a_man_page_and_completion(deb: Path) -> None:
    programs = {path.name for path in (deb / "usr/bin").iterdir()}
    assert programs >= {"tuowei2d", "tuowei2-cli", "shm-dump", "tuowei2-bridge"}
    assert {path.name for path in (deb / "usr/share/bash-completion/completions").iterdir()} == programs
    assert {path.name.removesuffix(".1.gz") for path in (deb / "usr/share/man/man1").iterdir()} == programs
    page = output("man", "--local-file", deb / "usr/share/man/man1/tuowei2-cli.1.gz")
    assert "tuowei2-cli group create" in page
    assert "--dedup-id" in page


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("gr", "group"),
        ("group cr", "create"),
        ("--config group co", "consume"),
        ("send --payload-", "--payload-file"),
        ("group ls --js", "--json"),
        ("send --event --", ""),
    ],
)
def test_completion_follows_the_commands(deb: Path, typed: str, offered: str) -> None:
    script = 'source "$0"; COMP_WORDS=(cli "$@"); COMP_CWORD=$#; _tuowei2-cli; echo "${COMPREPLY[@]}"'
    completion = deb / "usr/share/bash-completion/completions/tuowei2-cli"
    assert output("bash", "-c", script, completion, *typed.split()).strip() == offered

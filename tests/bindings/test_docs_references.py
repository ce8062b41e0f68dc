"""What the manual names exists: pages, headings, files, commands and flags."""

import re
from pathlib import Path

import pytest

from manual import PAGES, blocks_of, prose_of
from support import CHECKOUT, output

FLAG = r"(?<![\w-])--[a-z][a-z0-9-]*"
Commands = dict[tuple[str, ...], set[str]]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="session")
def commands(deb: Path) -> Commands:
    """The flags of every program and subcommand, by its words."""
    found: Commands = {}
    waiting: list[tuple[str, ...]] = [(program.name,) for program in (deb / "usr/bin").iterdir()]
    for words in waiting:
        text = output(CHECKOUT / "build" / words[0], *words[1:], "--help")
        found[words] = set(re.findall(rf"^  (?:-\w,)?({FLAG})", text, re.MULTILINE))
        listed = text.partition("Subcommands:\n")[2].partition("\n\n")[0]
        waiting += [(*words, name) for name in re.findall(r"^  (\S+)", listed, re.MULTILINE)]
    return found


def links_of(page: Path) -> list[tuple[Path, str]]:
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def phrases_of(page: Path) -> list[str]:
    """All in backticks, and each command of a shell block, even of one that is not run."""
    lines = re.findall(r"`([^`]+)`", prose_of(page))
    for block in blocks_of(page):
        if block.language == "sh":
            lines += re.sub(r"#.*", "", block.code).replace("\\\n", " ").splitlines()
    return [phrase.strip() for line in lines for phrase in re.split(r" \| |&&|;", line) if phrase.strip()]


@each_page
def test_links_lead_somewhere(page: Path) -> None:
    for path, anchor in links_of(page):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path), f"{path.name} has no heading {anchor}"


def test_every_page_is_linked() -> None:
    linked = {path for page in PAGES for path, _ in links_of(page) if path != page}
    assert set(PAGES) - linked <= {CHECKOUT / "README.md"}


@each_page
def test_files_of_the_checkout_exist(page: Path) -> None:
    folders = "bench|bindings|docs|examples|include|packaging|scripts|shm_layout|src|tests|tools"
    paths = re.findall(rf"(?:^|\s)((?:{folders})/[a-z0-9_./*-]*)", "\n".join(phrases_of(page)))
    assert [path for path in paths if not any(CHECKOUT.glob(path.rstrip("/")))] == []


@each_page
def test_commands_and_flags_exist(page: Path, commands: Commands) -> None:
    for phrase in phrases_of(page):
        words = phrase.removeprefix("build/").split()
        if ("tuowei2-cli", words[0]) in commands:
            words.insert(0, "tuowei2-cli")
        command: tuple[str, ...] = ()
        while words and (*command, words[0]) in commands:
            command += (words.pop(0),)
        if not command:
            continue
        has_subcommands = any(other[:-1] == command for other in commands)
        assert not (has_subcommands and words and re.match("[a-z]", words[0])), phrase
        assert set(re.findall(FLAG, phrase)) <= commands[command], phrase


def test_reference_has_every_command_and_flag_and_no_other(commands: Commands) -> None:
    text = "".join((CHECKOUT / f"docs/{name}.md").read_text() for name in ("cli", "direct", "configuration"))
    covered = [words for words in commands if words[0] in ("tuowei2d", "tuowei2-cli", "shm-dump")]
    assert [words for words in covered if " ".join(words[1:]) not in text] == []
    flags = {flag for words in covered for flag in commands[words]}
    assert set(re.findall(f"`({FLAG})", text)) - flags == set()
    named = set(re.findall(FLAG, text))
    # A flag that is named after a key is described as that key.
    assert {flag for flag in flags - named if f"`{flag[2:]}`" not in text} == set()

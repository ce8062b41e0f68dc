"""Reads the pages of the manual. CONTRIBUTING.md says how a sample is written."""

import re
from dataclasses import dataclass
from pathlib import Path

from support import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])

FENCED = re.compile(
    r"^(?:<!-- not run: (?P<excuse>[^\n]+) -->\n)?"
    r"(?P<fence> *(?:```+|~~~+))(?P<language>\S*) ?(?P<file>[^\n]*)\n(?P<code>.*?)^(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    file: str
    excuse: str
    code: str

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"

    @property
    def prints(self) -> list[str]:
        return re.findall(r"(?:#|//) Prints: (.*)", self.code)


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    return [
        Block(
            page,
            text.count("\n", 0, found.start("fence")) + 1,
            *(found[part] or "" for part in ("language", "file", "excuse", "code")),
        )
        for found in FENCED.finditer(text)
    ]


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text())


BLOCKS = [block for page in PAGES for block in blocks_of(page)]

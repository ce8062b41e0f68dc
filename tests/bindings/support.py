import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Protocol, TypeAlias

CHECKOUT = Path(__file__).resolve().parents[2]
SPRING_JAR = CHECKOUT / "bindings/java/example/target/order-service.jar"
PATIENCE = 60

Process: TypeAlias = subprocess.Popen[str]


class Start(Protocol):
    def __call__(self, *command: str | Path) -> Process: ...


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE).stdout


def python(code: str) -> list[str]:
    return [sys.executable, "-u", "-X", "dev", "-c", "import tuowei2\n" + textwrap.dedent(code)]


def read_until(process: Process, wanted: str) -> str:
    assert process.stdout
    seen = ""
    for line in process.stdout:
        seen += line
        if wanted in line:
            return seen
    raise AssertionError(f"it ended without printing {wanted!r}:\n{seen}")

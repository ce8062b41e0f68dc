"""The manual's programs run as they are printed."""

import re
from pathlib import Path

from support import CHECKOUT, Process, output, python


def samples(language: str) -> list[str]:
    return re.findall(f"```{language}\n(.*?)```", (CHECKOUT / f"docs/{language}.md").read_text(), re.DOTALL)


def test_python_samples_run(supervisor: Process) -> None:
    printed = [output(*python(sample)) for sample in samples("python")]
    assert printed == ["ORD-1 mug\n", "18.50 EUR\n", "4.20\n", "1 EURUSD 1.08\n"]


def test_java_sample_runs(supervisor: Process, java: list[str]) -> None:
    (sample,) = samples("java")
    Path("Orders.java").write_text(sample)
    assert output(*java, "Orders.java") == "Order[item=mug, quantity=2]\ntrue\n"

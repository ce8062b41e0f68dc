"""The four languages together, and the Spring Boot application."""

import json
import shutil
import signal
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tuowei2
from support import PATIENCE, SPRING_JAR, Process, Start, output, python, read_until

PYTHON_PEER = """
    import sys
    with tuowei2.Client() as client:
        if sys.argv[1] == "send":
            for line in sys.stdin:
                key, payload = line.rstrip().split(" ", 1)
                client.send(sys.argv[2], payload, key=key)
        else:
            @client.handler(sys.argv[2], sys.argv[3], concurrency=4, stop_after=int(sys.argv[4]))
            def show(delivery):
                sys.stdout.write(f"{delivery.key} {delivery.payload.decode()}\\n")
            client.run()
"""


def test_each_language_reaches_all_four_with_order_kept(
    supervisor: Process, start: Start, compile_c: Callable[[str], Path], java: list[str]
) -> None:
    peers = {"c": [str(compile_c("managed"))], "python": python(PYTHON_PEER), "java": [*java, "Peer"]}
    sent = {
        language: [(f"键{n % 7}", f"{language} {n}") for n in range(1000)] for language in [*peers, "cpp"]
    }
    for language in sent:
        output("tuowei2-cli", "group", "create", language, "--event", "from.*")

    # tuowei2-cli is the C++ program.
    inputs = {
        start(*command, "send", f"from.{language}"): [f"{key} {text}\n" for key, text in sent[language]]
        for language, command in peers.items()
    }
    inputs[start("tuowei2-cli", "send", "--jsonl", "-")] = [
        json.dumps({"event": "from.cpp", "key": key, "payload": text}) + "\n" for key, text in sent["cpp"]
    ]
    consumers = [
        start(*command, "consume", language, "from.*", "4000") for language, command in peers.items()
    ]
    consumers.append(start("tuowei2-cli", "consume", "--group", "cpp", "--count", "4000"))

    def finish(process: Process) -> list[str]:
        printed, _ = process.communicate("".join(inputs.get(process, [])), PATIENCE)
        assert process.returncode == 0
        return printed.splitlines()

    with ThreadPoolExecutor(8) as pool:
        *_, c, py, jvm, cpp = pool.map(finish, [*inputs, *consumers])

    def by_key(lines: list[str]) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for line in lines:
            key, text = line.split(" ", 1)
            keys[key].append(text)
        return keys

    seen = by_key(["{key} {payload}".format(**json.loads(line)) for line in cpp])
    assert by_key(c) == by_key(py) == by_key(jvm) == seen
    for language, messages in sent.items():
        for key, texts in by_key([" ".join(message) for message in messages]).items():
            assert [text for text in seen[key] if text.split()[0] == language] == texts


def test_spring_boot_application_runs_from_its_yaml_and_stops_cleanly(
    client: tuowei2.Client, start: Start
) -> None:
    application = start("java", "-XX:TieredStopAtLevel=1", "-jar", shutil.copy(SPRING_JAR, "."))
    read_until(application, "the first order was handled: true")

    receipt = client.send(
        "order.created", tuowei2.to_json({"item": "茶", "quantity": 3}), wait=tuowei2.Wait.HANDLED
    )
    assert receipt.outcomes == [
        tuowei2.Outcome("order-service", tuowei2.Fate.ACKED, "reserved 3 x 茶".encode())
    ]
    assert "order-service-01" in output("tuowei2-cli", "group", "info", "order-service")

    application.terminate()
    assert "ERROR" not in application.communicate(timeout=PATIENCE)[0]
    assert application.returncode == 128 + signal.SIGTERM

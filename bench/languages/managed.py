"""One end of the `managed` row, through tuowei2 or Redis Streams. compare.py drives it."""

import struct
import sys
from typing import Any

import redis

import tuowei2

KEYS = [f"{key:08}" for key in range(10_000)]
STAMP = struct.Struct("q112xq")
PIPELINE = 1000


class Inspector:
    def __init__(self) -> None:
        self.next = list(range(len(KEYS)))
        self.errors = 0

    def inspect(self, payload: bytes) -> None:
        number, end = STAMP.unpack(payload)
        key = number % len(KEYS)
        self.errors += number != self.next[key] or end != ~number
        self.next[key] = number + len(KEYS)


def wait_for_start() -> None:
    print("ready", flush=True)
    input()


def send(address: str, count: int) -> int:
    with tuowei2.Client(registry_address=address) as client:
        wait_for_start()
        for number in range(count):
            client.send("bench.created", STAMP.pack(number, ~number), key=KEYS[number % len(KEYS)])
    return 0


def consume(address: str, count: int) -> int:
    inspector = Inspector()
    with tuowei2.Client(registry_address=address) as client:
        client.subscribe("bench", "bench.*", lambda one: inspector.inspect(one.payload), stop_after=count)
        wait_for_start()
        client.run()
    return inspector.errors


def redis_send(address: str, count: int) -> int:
    with redis.Redis(unix_socket_path=address, protocol=2) as client:
        pipeline = client.pipeline(transaction=False)
        wait_for_start()
        for number in range(count):
            pipeline.xadd("bench", {"k": KEYS[number % len(KEYS)], "p": STAMP.pack(number, ~number)})
            if number % PIPELINE == PIPELINE - 1:
                pipeline.execute()
        pipeline.execute()
    return 0


def redis_consume(address: str, count: int) -> int:
    inspector = Inspector()
    with redis.Redis(unix_socket_path=address, protocol=2) as client:
        client.xgroup_create("bench", "bench", mkstream=True)
        wait_for_start()
        while count > 0:
            streams: Any = client.xreadgroup("bench", "one", {"bench": ">"}, count=PIPELINE, block=0)
            entries = streams[0][1]
            for _, fields in entries:
                inspector.inspect(fields[b"p"])
            client.xack("bench", "bench", *(entry[0] for entry in entries))
            count -= len(entries)
    return inspector.errors


if __name__ == "__main__":
    role = {role.__name__: role for role in (send, consume, redis_send, redis_consume)}[sys.argv[1]]
    for line in sys.stdin:
        print(role(line.strip(), int(input())), flush=True)

"""One end of a run through tuowei2, or of the plain shape through Redis Streams. stage.py drives it."""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis
from shapes import HEADERS, KEY_COUNT, RETRY_EVERY, Shape

import tuowei2

PIPELINE = 1000


class Inspector:
    def __init__(self, shape: Shape) -> None:
        self.stamp = shape.stamp()
        self.next = list(range(KEY_COUNT))
        self.errors = 0

    def inspect(self, payload: bytes) -> None:
        if payload:
            number, end = self.stamp.unpack(payload)
            key = number % KEY_COUNT
            self.errors += number != self.next[key] or end != ~number
            self.next[key] = number + KEY_COUNT


def wait_for_start() -> None:
    print("ready", flush=True)
    input()


def send(address: str, count: int, shape: Shape) -> int:
    keys, stamp, size = shape.keys(), shape.stamp(), shape.size
    headers = HEADERS if shape.long_keys else None
    wait = tuowei2.Wait(shape.wait) if shape.wait else None

    def send_share(first: int) -> None:
        for number in range(first, count, shape.threads):
            payload = stamp.pack(number, ~number) if size else b""
            client.send("bench.created", payload, key=keys[number % KEY_COUNT], headers=headers, wait=wait)

    with tuowei2.Client(registry_address=address) as client, ThreadPoolExecutor(shape.threads) as threads:
        wait_for_start()
        others = threads.map(send_share, range(1, shape.threads))
        send_share(0)
        list(others)
    return 0


def consume(address: str, count: int, shape: Shape) -> int:
    inspector = Inspector(shape)

    def handle(delivery: tuowei2.Delivery) -> tuowei2.Result | None:
        first_try = shape.retries and delivery.retry_count == 0
        if first_try and inspector.stamp.unpack(delivery.payload)[0] % RETRY_EVERY == 0:
            return tuowei2.retry_after(0.001)
        inspector.inspect(delivery.payload)
        return None

    starts = count + (len(range(0, count, RETRY_EVERY)) if shape.retries else 0)
    with tuowei2.Client(registry_address=address) as client:
        client.subscribe("bench", "bench.*", handle, concurrency=shape.threads, stop_after=starts)
        wait_for_start()
        client.run()
    return inspector.errors


def redis_send(address: str, count: int, shape: Shape) -> int:
    keys, stamp = shape.keys(), shape.stamp()
    with redis.Redis(unix_socket_path=address, protocol=2) as client:
        pipeline = client.pipeline(transaction=False)
        wait_for_start()
        for number in range(count):
            pipeline.xadd("bench", {"k": keys[number % KEY_COUNT], "p": stamp.pack(number, ~number)})
            if number % PIPELINE == PIPELINE - 1:
                pipeline.execute()
        pipeline.execute()
    return 0


def redis_consume(address: str, count: int, shape: Shape) -> int:
    inspector = Inspector(shape)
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
        total, *numbers = map(int, input().split())
        print(role(line.strip(), total, Shape(*numbers)), flush=True)

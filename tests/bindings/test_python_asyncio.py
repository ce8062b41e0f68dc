"""tuowei2.aio."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable

import pytest

import tuowei2
from support import PATIENCE, Process
from tuowei2 import Delivery, Result, Wait, aio


def run(scene: Callable[[aio.Client], Awaitable[None]]) -> None:
    async def main() -> None:
        async with asyncio.timeout(PATIENCE), aio.Client() as client:
            await scene(client)

    asyncio.run(main())


def test_tasks_run_side_by_side_and_pass_their_trace_ids_on(supervisor: Process) -> None:
    async def scene(client: aio.Client) -> None:
        together = asyncio.Barrier(3)

        async def handle(delivery: Delivery) -> Result:
            await together.wait()
            if delivery.retry_count == 0:
                raise RuntimeError("once")
            return tuowei2.ack((await client.send("next", wait=Wait.STORED)).trace_id)

        subscription = await client.subscribe("g", "e", concurrency=3, backoff=0, stop_after=6)
        running = asyncio.create_task(subscription.run(handle))
        receipts = await asyncio.gather(*(client.send("e", trace_id=t, wait=Wait.HANDLED) for t in "abc"))
        assert [receipt.outcomes[0].text for receipt in receipts] == [b"a", b"b", b"c"]
        await running

    run(scene)


def test_sends_keep_their_order_and_closing_ends_a_loop(supervisor: Process) -> None:
    async def scene(client: aio.Client) -> None:
        subscription = await client.subscribe("g", "e", stop_after=300)
        await asyncio.gather(*(client.send("e", str(number), key="k") for number in range(300)))
        assert [delivery.json() async for delivery in subscription] == list(range(300))

        waiting = asyncio.create_task((await client.subscribe("idle", "nothing")).take())
        with pytest.raises(tuowei2.OutcomeUnknownError):
            await client.send("e", wait=Wait.HANDLED, timeout=0.01)
        await client.close()
        assert await waiting == []

    run(scene)


def test_send_that_waits_for_room_leaves_the_loop_free(supervisor: Process) -> None:
    async def scene(client: aio.Client) -> None:
        first = await client.send("e", wait=Wait.STORED)
        supervisor.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, supervisor.pid, os.WSTOPPED)
        large = bytes(8 << 20)
        sends = asyncio.gather(
            *(client.send("e", large, wait=Wait.STORED, timeout=PATIENCE) for _ in range(4))
        )
        await asyncio.sleep(0)  # Each has now begun, and there is no room for all.
        supervisor.send_signal(signal.SIGCONT)
        ids = [first.id, *(receipt.id for receipt in await sends)]
        assert ids == sorted(set(ids))

    run(scene)


def test_closing_inside_a_loop_does_not_wait_for_the_loop(supervisor: Process) -> None:
    async def scene(_: aio.Client) -> None:
        client = aio.Client(send_timeout="1h")
        subscription = await client.subscribe("g", "e")
        await client.send("e")
        async for delivery in subscription:
            await client.close()
            assert delivery.settled

    run(scene)


def test_cancelling_run_retries_its_deliveries(supervisor: Process) -> None:
    async def scene(client: aio.Client) -> None:
        async def handle(_: Delivery) -> None:
            running.cancel()
            await asyncio.Event().wait()

        subscription = await client.subscribe("g", "e", backoff=0)
        running = asyncio.create_task(subscription.run(handle))
        await client.send("e")
        await asyncio.wait([running])
        assert (await subscription.take())[0].retry_count == 1

    run(scene)


def test_direct_lane_waits_for_room_without_blocking_the_loop(supervisor: Process) -> None:
    async def scene(client: aio.Client) -> None:
        ticks = await client.subscribe_direct("e")

        async def publish() -> None:
            async with await client.publish_direct("e", ring_bytes=65536) as feed:
                await feed.wait_for_subscribers()
                for _ in range(1000):
                    await feed.send(bytes(1000))

        publishing = asyncio.create_task(publish())
        sequences = []
        async for tick in ticks:
            sequences.append(tick.sequence)
            if tick.sequence == 1000:
                await ticks.close()
        await publishing
        assert sequences == list(range(1, 1001))

    run(scene)

"""The Python package on the direct lane."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tuowei2
from support import PATIENCE
from tuowei2 import Change, Client


def test_blocking_subscriber_gets_everything_between_the_two_notices(client: Client) -> None:
    seen: list[object] = []

    def on_notice(notice: tuowei2.Notice) -> None:
        seen.append(notice.change)
        if notice.change == Change.LEFT:
            ticks.close()

    ticks = client.subscribe_direct("md.>", on_notice=on_notice)
    with ThreadPoolExecutor() as pool, ticks:
        reading = pool.submit(lambda: seen.extend(int(tick.payload) for tick in ticks))
        with client.publish_direct("md.ticks", ring_bytes=65536) as feed:
            assert feed.wait_for_subscribers(1, PATIENCE)
            for number in range(20_000):
                feed.send(str(number))
        reading.result(PATIENCE)
    assert seen == [Change.JOINED, *range(20_000), Change.LEFT]


def test_full_ring_names_the_subscriber_and_a_skipping_one_is_told_what_it_missed(client: Client) -> None:
    slow = client.subscribe_direct("e", name="slow")
    skipping = client.subscribe_direct("e", mode="skip")
    feed = client.publish_direct("e", name="feed", ring_bytes=65536)
    assert feed.wait_for_subscribers(2, PATIENCE)
    while feed.try_send(bytes(1000)):
        pass
    with pytest.raises(tuowei2.NotSentError, match="slow"):
        feed.send(bytes(1000), timeout=0)
    slow.close()
    for _ in range(200):
        feed.send(bytes(1000))
    first = skipping.take(1, PATIENCE)[0]
    assert (first.publisher, first.event, first.missed) == ("feed", "e", first.sequence - 1)
    assert first.missed > 0


def test_closing_ends_another_threads_loop_and_later_calls_raise(client: Client) -> None:
    ticks, feed = client.subscribe_direct("e"), client.publish_direct("e")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(list, ticks)
        ticks.close()
        assert reading.result(PATIENCE) == []
    feed.close()
    for call in (ticks.take, lambda: feed.send(b"")):
        with pytest.raises(tuowei2.ClosedError):
            call()

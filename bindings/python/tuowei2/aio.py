"""The same client for asyncio. Nothing here blocks the event loop, and each object belongs to one loop."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Literal, Self, TypeVar, Unpack, overload

from . import _client, _direct, _native, _subscription
from ._delivery import ACK, Delivery, Result, checked_result, log, result_of_failure, retry
from ._direct import DirectMessage, Notice
from ._errors import Error
from ._messages import Level, Message, Payload, Receipt, level_of, receipt_of
from ._options import Options
from ._waiting import Seconds, nanoseconds

__all__ = ["Client", "DirectPublisher", "DirectSubscriber", "Subscription"]

_T = TypeVar("_T")

# The library passes a trace id on by thread, and tasks share one.
_trace_id = contextvars.ContextVar("tuowei2_trace_id", default="")


class _Closing:
    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        raise NotImplementedError


class _Watch:
    """Lets tasks wait until a subscription's descriptor is readable."""

    def __init__(self, source: _subscription.Subscription | _direct.DirectSubscriber) -> None:
        self._source = source  # Keeps the descriptor open while the loop has it.
        self._descriptor = source.fileno()
        self._loop = asyncio.get_running_loop()
        self._woken: asyncio.Event | None = None

    async def readable(self) -> None:
        if self._woken is None:
            self._woken = asyncio.Event()
            self._loop.add_reader(self._descriptor, self.wake)
        await self._woken.wait()

    def wake(self) -> None:
        if self._woken is not None:
            self._loop.remove_reader(self._descriptor)
            self._woken.set()
            self._woken = None


class Subscription(_Closing):
    """Made by Client.subscribe. Call run() or take(), or iterate over it."""

    def __init__(self, plain: _subscription.Subscription) -> None:
        self._plain = plain
        self._watch = _Watch(plain)
        self.group = plain.group
        self.instance = plain.instance

    async def take(self, most: int = 1) -> list[Delivery]:
        """Starts up to `most` deliveries, for you to settle. Empty once it has ended."""
        await asyncio.sleep(0)  # A backlog must not starve other tasks.
        while not (taken := self._plain.take(most, 0)) and not self._plain.ended:
            await self._watch.readable()
        return taken

    async def __aiter__(self) -> AsyncIterator[Delivery]:
        """Each delivery is acked when the loop comes back for the next, unless you have settled it."""
        while taken := await self.take():
            with self._plain._settling(asyncio.current_task(), taken[0]):
                yield taken[0]

    async def run(self, handler: Callable[[Delivery], Awaitable[Result | None]]) -> None:
        """Runs a task for each delivery, `concurrency` at once, until it ends. Cancelling it retries them."""
        async with asyncio.TaskGroup() as tasks:
            while taken := await self.take(1024):
                for delivery in taken:
                    task = tasks.create_task(_handle(handler, delivery))
                    task.add_done_callback(functools.partial(self._settle, delivery))

    @staticmethod
    def _settle(delivery: Delivery, task: asyncio.Task[Result]) -> None:
        try:
            if not delivery.settled:
                failed = task.cancelled() or task.exception()
                delivery.settle(retry("its task was cancelled") if failed else task.result())
        except Error as error:
            log.error("settling %r: %s", delivery, error)

    async def close(self) -> None:
        self._plain._begin_close(asyncio.current_task())
        self._watch.wake()
        await asyncio.to_thread(self._plain.close)


async def _handle(handler: Callable[[Delivery], Awaitable[Result | None]], delivery: Delivery) -> Result:
    _trace_id.set(delivery.trace_id)
    try:
        return checked_result(await handler(delivery)) or ACK
    except Exception as error:
        return result_of_failure(delivery, error)


class DirectPublisher(_Closing):
    def __init__(self, plain: _direct.DirectPublisher) -> None:
        self._plain = plain
        self._turn = asyncio.Lock()

    async def wait_for_subscribers(self, count: int = 1) -> None:
        while True:
            async with self._turn:
                if await _to_the_end(lambda: self._plain.wait_for_subscribers(count, 0.05)):
                    return

    async def send(self, payload: Payload, timeout: Seconds | None = None) -> None:
        async with self._turn:
            if not self._plain.try_send(payload):
                await _to_the_end(lambda: self._plain.send(payload, timeout))

    async def close(self) -> None:
        await asyncio.to_thread(self._plain.close)


class DirectSubscriber(_Closing):
    def __init__(self, plain: _direct.DirectSubscriber) -> None:
        self._plain = plain
        self._watch = _Watch(plain)

    async def take(self, most: int = 1024) -> list[DirectMessage]:
        """Waits for up to `most` messages. Empty once it is closed."""
        await asyncio.sleep(0)
        while not self._plain.closed:
            if messages := self._plain.take(most, 0):
                return messages
            await self._watch.readable()
        return []

    async def __aiter__(self) -> AsyncIterator[DirectMessage]:
        while messages := await self.take(1):
            yield messages[0]

    async def close(self) -> None:
        self._watch.wake()
        self._plain.closed = True
        await asyncio.to_thread(self._plain.close)


async def _to_the_end(call: Callable[[], _T]) -> _T:
    """Runs `call` on a thread. If cancelled it still waits, so that no later send overtakes this one."""
    running = asyncio.get_running_loop().run_in_executor(None, call)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        with contextlib.suppress(Error):
            await running
        raise


class Client(_Closing):
    """Takes the arguments of tuowei2.Client. Messages are accepted in the order that their sends start."""

    def __init__(self, config: str | os.PathLike[str] | None = None, **settings: object) -> None:
        self._plain = _client.Client(config, **settings)
        self._turn = asyncio.Lock()

    @overload
    async def send(
        self,
        event: str,
        payload: Payload = b"",
        *,
        key: str = "",
        trace_id: str = "",
        dedup_id: str = "",
        headers: Mapping[str, str] | None = None,
        wait: None = None,
        timeout: Seconds | None = None,
    ) -> None: ...
    @overload
    async def send(
        self,
        event: str,
        payload: Payload = b"",
        *,
        key: str = "",
        trace_id: str = "",
        dedup_id: str = "",
        headers: Mapping[str, str] | None = None,
        wait: Level,
        timeout: Seconds | None = None,
    ) -> Receipt: ...
    async def send(
        self,
        event: str,
        payload: Payload = b"",
        *,
        key: str = "",
        trace_id: str = "",
        dedup_id: str = "",
        headers: Mapping[str, str] | None = None,
        wait: Level | None = None,
        timeout: Seconds | None = None,
    ) -> Receipt | None:
        message = Message(event, payload, key, trace_id or _trace_id.get(), dedup_id, headers)
        if wait is None:
            async with self._turn:
                if not (self._plain._attached and self._plain.try_send(message)):
                    await _to_the_end(lambda: self._plain.send_batch([message], timeout=timeout))
            return None

        answer: concurrent.futures.Future[_native.ReceiptFields | Error] = concurrent.futures.Future()
        answer.set_running_or_notify_cancel()  # The library answers even if nobody waits any more.
        handle, level, timeout_ns = self._plain._handle, level_of(wait), nanoseconds("timeout", timeout)

        def start(*, may_wait: bool) -> bool:
            return _native.send_async(handle, message, level, timeout_ns, answer.set_result, may_wait)

        async with self._turn:
            if not (self._plain._attached and start(may_wait=False)):
                self._plain._attached = await _to_the_end(lambda: start(may_wait=True))
        fields = await asyncio.wrap_future(answer)
        if isinstance(fields, Error):
            raise fields
        return receipt_of(fields)

    async def flush(self, timeout: Seconds | None = None) -> None:
        await asyncio.to_thread(self._plain.flush, timeout)

    async def subscribe(
        self, group: str = "", events: str | Iterable[str] = (), **options: Unpack[Options]
    ) -> Subscription:
        return Subscription(await asyncio.to_thread(lambda: self._plain.subscribe(group, events, **options)))

    async def publish_direct(
        self, event: str, *, name: str = "", ring_bytes: int | None = None
    ) -> DirectPublisher:
        return DirectPublisher(
            await asyncio.to_thread(self._plain.publish_direct, event, name=name, ring_bytes=ring_bytes)
        )

    async def subscribe_direct(
        self,
        events: str | Iterable[str],
        *,
        name: str = "",
        mode: Literal["block", "skip"] = "block",
        on_notice: Callable[[Notice], object] | None = None,
    ) -> DirectSubscriber:
        return DirectSubscriber(
            await asyncio.to_thread(
                self._plain.subscribe_direct, events, name=name, mode=mode, on_notice=on_notice
            )
        )

    async def close(self, timeout: Seconds | None = None) -> None:
        self._plain._begin_close(asyncio.current_task())
        await asyncio.to_thread(self._plain.close, timeout)

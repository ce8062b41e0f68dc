"""The direct lane. One thread at a time may use a publisher or a subscriber; any may close it."""

import enum
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

from . import _native
from ._delivery import log
from ._errors import ClosedError, Code, error_of
from ._messages import Payload
from ._waiting import NONE, Seconds, interruptibly, nanoseconds, slices

_READ_AHEAD = 1024


class DirectMessage(NamedTuple):
    payload: bytes
    sequence: int
    event: str
    publisher: str
    publisher_id: int
    missed: int
    """In skip mode: how many of the publisher's messages were lost just before this one."""


class Change(enum.IntEnum):
    JOINED = 1
    LEFT = 2
    DIED = 3
    DAMAGED = 4


class Notice(NamedTuple):
    change: Change
    event: str
    publisher: str
    publisher_id: int
    missed: int


class _End:
    def __init__(self, handle: _native.Handle) -> None:
        self._handle = handle

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        _native.end(self._handle)


class DirectPublisher(_End):
    """Made by Client.publish_direct. After it closes, subscribers still read all that was sent."""

    def wait_for_subscribers(self, count: int = 1, timeout: Seconds | None = None) -> bool:
        return any(_native.wait_for_subscribers(self._handle, count, ns) for ns in slices(timeout))

    def try_send(self, payload: Payload) -> bool:
        """False, at once, while a blocking subscriber is a whole ring behind."""
        return _native.direct_send(self._handle, payload, NONE)

    def send(self, payload: Payload, timeout: Seconds | None = None) -> None:
        """Waits for room up to the timeout, or send-timeout, and then raises NotSentError."""
        if not _native.direct_send(self._handle, payload, NONE):
            interruptibly(self._send_waiting, payload, timeout)

    def _send_waiting(self, payload: Payload, timeout: Seconds | None) -> None:
        _native.direct_send(self._handle, payload, abs(nanoseconds("timeout", timeout)))  # 0 s is 1 ns.


class DirectSubscriber(_End):
    """Made by Client.subscribe_direct. Messages are copies, and may be kept."""

    def __init__(self, handle: _native.Handle, on_notice: Callable[[Notice], object] | None) -> None:
        super().__init__(handle)
        self._on_notice = on_notice
        self._read: deque[tuple[bytes | None, int, str, str, int, int]] = deque()
        self.closed = False

    def __iter__(self) -> Iterator[DirectMessage]:
        """Ends when the subscriber is closed."""
        while not self.closed:
            try:
                yield from self.take(1)
            except ClosedError:
                return

    def take(self, most: int = 1024, timeout: Seconds | None = None) -> list[DirectMessage]:
        """Waits for up to `most` messages. Empty after the timeout, or if on_notice closes it."""
        if most < 1:
            raise error_of(Code.INVALID, "most must be at least 1")
        for time_ns in slices(timeout):
            if messages := self._next(most):
                return messages
            self._read.extend(_native.direct_poll(self._handle, max(most, _READ_AHEAD), time_ns))
            if (messages := self._next(most)) or self.closed:
                return messages
        return []

    def _next(self, most: int) -> list[DirectMessage]:
        messages: list[DirectMessage] = []
        while self._read and len(messages) < most and not self.closed:
            payload, number, event, publisher, publisher_id, missed = self._read[0]
            if payload is None and messages:
                break  # A notice waits until the caller has seen the messages before it.
            self._read.popleft()
            if payload is not None:
                messages.append(DirectMessage(payload, number, event, publisher, publisher_id, missed))
            elif self._on_notice:
                try:
                    self._on_notice(Notice(Change(number), event, publisher, publisher_id, missed))
                except Exception:
                    log.exception("on_notice failed")
        return messages

    def fileno(self) -> int:
        """A descriptor for select. When it is readable, take with a timeout of 0 until that is empty."""
        return _native.direct_descriptor(self._handle)

    def close(self) -> None:
        self.closed = True
        super().close()

"""An instance of a group."""

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from . import _native
from ._delivery import Delivery, retry
from ._errors import ClosedError, ForkedError
from ._waiting import Seconds, interruptibly, slices

if TYPE_CHECKING:
    from ._client import Client


def _hand_back(delivery: Delivery) -> None:
    if not delivery.settled:
        with contextlib.suppress(ClosedError, ForkedError):  # It is retried already, or is the parent's.
            delivery.settle(retry("the consumer left its loop before settling it"))


class Subscription:
    """Made by Client.subscribe. Without a handler, iterate over it or call take()."""

    def __init__(self, client: "Client", handle: _native.Handle, group: str, instance: str) -> None:
        self._client = client  # Collecting it would close this.
        self._handle = handle
        self._taking = threading.Lock()
        self._closed = False
        self._in_loops: dict[object, Delivery] = {}  # By the thread or task whose loop has it.
        self.group = group
        self.instance = instance

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Delivery]:
        """Each delivery is acked when the loop comes back for the next, unless you have settled it."""
        while taken := self.take():
            with self._settling(threading.current_thread(), taken[0]):
                yield taken[0]

    @contextlib.contextmanager
    def _settling(self, owner: object, delivery: Delivery) -> Iterator[None]:
        """Around a loop's body: acks if the loop goes on, and retries if it is left."""
        self._in_loops[owner] = delivery
        try:
            yield
            if not delivery.settled:
                delivery.settle()
        finally:
            if self._in_loops.get(owner) is delivery:
                del self._in_loops[owner]
            _hand_back(delivery)

    def _begin_close(self, caller: object) -> None:
        self._closed = True
        self._client._running.discard(self)
        if delivery := self._in_loops.get(caller):  # Or closing would wait for its own caller.
            _hand_back(delivery)

    def take(self, most: int = 1, timeout: Seconds | None = None) -> list[Delivery]:
        """Starts up to `most` deliveries, for you to settle. Empty after the timeout or the end."""
        for time_ns in slices(timeout):
            with self._taking:
                taken = _native.take(self._handle, most, time_ns)
            if taken:
                return [Delivery(*fields) for fields in taken]
            if self.ended:
                break
        return []

    @property
    def ended(self) -> bool:
        """Whether it is closed or closing, or `stop_after` deliveries have their results."""
        return self._closed or _native.wait_ended(self._handle, 0)

    def wait_attached(self, timeout: Seconds | None = None) -> bool:
        """Waits until a supervisor has it. False if the time runs out."""
        return any(_native.wait_attached(self._handle, time_ns) for time_ns in slices(timeout))

    def wait(self, timeout: Seconds | None = None) -> bool:
        """Waits until it has ended. False if the time runs out."""
        return any(_native.wait_ended(self._handle, time_ns) for time_ns in slices(timeout))

    def fileno(self) -> int:
        """A descriptor for select. When it is readable, take until that gives fewer than `most`."""
        return _native.descriptor(self._handle)

    def close(self) -> None:
        """Finishes running handlers, waits until their results are stored, and hands back the rest."""
        self._begin_close(threading.current_thread())
        interruptibly(_native.subscription_close, self._handle)

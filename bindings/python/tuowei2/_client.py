"""The client, and closing it when the interpreter exits."""

import atexit
import inspect
import os
import signal
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Self, TypeAlias, Unpack, overload

from . import _native
from ._delivery import Delivery, Result, checked_result, log, result_of_failure
from ._direct import DirectPublisher, DirectSubscriber, Notice
from ._errors import Error
from ._messages import Level, Message, Payload, Receipt, level_of, receipt_of
from ._options import Options, choice, patterns, register
from ._subscription import Subscription
from ._waiting import Seconds, hears_signals, interruptibly, nanoseconds, number

Handler: TypeAlias = Callable[[Delivery], Result | None]


class Client:
    """A connection to the supervisor, safe to share between threads.

    It reads the defaults, then the YAML file `config`, then the TUOWEI2_<KEY> variables, then `settings`:
    Client("service.yaml", registry_address="/run/tuowei2/socket", send_timeout="2s").
    """

    def __init__(self, config: str | os.PathLike[str] | None = None, **settings: object) -> None:
        pairs = tuple(
            (key.replace("_", "-"), str(value)) for key, value in settings.items() if value is not None
        )
        self._handle = _native.client_new(None if config is None else os.fsencode(config), pairs)
        self._attached = False
        self._subscriptions: weakref.WeakSet[Subscription] = weakref.WeakSet()
        self._running: set[Subscription] = set()  # With handlers, which run on though nobody keeps them.
        _clients.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self) -> None:
        """Attaches for sending now, as the first send otherwise does."""
        interruptibly(_native.client_connect, self._handle, 0)
        self._attached = True

    @overload
    def send(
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
    def send(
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
    def send(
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
        """Returns once the message is accepted, or with a receipt once it has reached `wait`."""
        fields = (event, payload, key, trace_id, dedup_id, headers)
        if wait is None and self._attached and _native.try_send(self._handle, fields):
            return None
        receipts = self.send_batch([Message(*fields)], wait=wait, timeout=timeout)
        return receipts[0] if receipts else None

    def try_send(self, message: Message) -> bool:
        """False, at once, where send would wait for room."""
        if not self._attached:
            self.connect()
        return _native.try_send(self._handle, message)

    def send_batch(
        self, messages: Iterable[Message], *, wait: Level | None = None, timeout: Seconds | None = None
    ) -> list[Receipt]:
        """Sends in order, and stops at the first failure, whose `accepted` says how many went."""
        batch = tuple(messages)
        arguments = (self._handle, batch, level_of(wait), nanoseconds("timeout", timeout))
        if self._attached:
            receipts = _native.send_batch(*arguments, hears_signals())
        else:
            receipts = interruptibly(_native.send_batch, *arguments, False)
            self._attached |= bool(batch)
        return [receipt_of(fields) for fields in receipts]

    def flush(self, timeout: Seconds | None = None) -> None:
        """Waits until all that was accepted is stored, and raises if some was not."""
        _native.flush(self._handle, nanoseconds("timeout", timeout), hears_signals())

    def subscribe(
        self,
        group: str = "",
        events: str | Iterable[str] = (),
        handler: Handler | None = None,
        **options: Unpack[Options],
    ) -> Subscription:
        """Joins a group. A handler runs on the library's threads until the subscription or client closes."""
        run = None if handler is None else self._runner(handler)
        subscription = Subscription(self, *interruptibly(register, self._handle, group, events, run, options))
        self._subscriptions.add(subscription)
        if handler is not None:
            self._running.add(subscription)
        return subscription

    def _runner(self, handler: Handler) -> Callable[..., Result | None]:
        if not callable(handler) or inspect.iscoroutinefunction(handler):
            raise TypeError("the handler must be a plain function: for a coroutine, use tuowei2.aio")

        # The library holds this, and so the client, for as long as the handler may run.
        def run(*fields: Any, _client: Client = self) -> Result | None:  # noqa: ANN401 - Delivery's arguments
            delivery = Delivery(*fields)
            try:
                returned = handler(delivery)
                return None if returned is None else checked_result(returned)
            except BaseException as error:
                return result_of_failure(delivery, error)

        return run

    def handler(
        self, group: str = "", events: str | Iterable[str] = (), **options: Unpack[Options]
    ) -> Callable[[Handler], Handler]:
        """A decorator that subscribes the function."""

        def subscribing(handler: Handler) -> Handler:
            self.subscribe(group, events, handler, **options)
            return handler

        return subscribing

    def run(self) -> None:
        """Waits until every subscription with a handler has ended. Raises if the supervisor ends one."""
        while live := [subscription for subscription in self._running.copy() if not subscription.wait(0)]:
            live[0].wait(1)

    def publish_direct(self, event: str, *, name: str = "", ring_bytes: int | None = None) -> DirectPublisher:
        size = number("ring_bytes", ring_bytes)
        return DirectPublisher(interruptibly(_native.publish_direct, self._handle, event, name, size))

    def subscribe_direct(
        self,
        events: str | Iterable[str],
        *,
        name: str = "",
        mode: Literal["block", "skip"] = "block",
        on_notice: Callable[[Notice], object] | None = None,
    ) -> DirectSubscriber:
        chosen = choice("mode", mode, "block", "skip") - 1
        handle = interruptibly(_native.subscribe_direct, self._handle, patterns(events), name, chosen)
        return DirectSubscriber(handle, on_notice)

    def close(self, timeout: Seconds | None = None) -> None:
        """Closes its subscriptions, flushes, and hangs up. It is closed even if this raises."""
        timeout_ns = nanoseconds("timeout", timeout)
        self._begin_close(threading.current_thread())
        interruptibly(_native.client_close, self._handle, timeout_ns)

    def _begin_close(self, caller: object) -> None:
        for subscription in list(self._subscriptions):
            subscription._begin_close(caller)


_clients: weakref.WeakSet[Client] = weakref.WeakSet()
os.register_at_fork(after_in_child=_clients.clear)


@atexit.register
def _close_clients() -> None:
    # No handler may outlive the interpreter, so Ctrl-C ends the process rather than this wait.
    clients = list(_clients)
    if clients and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    for client in clients:
        try:
            client.close()
        except Error as error:
            log.error("closing a client at exit: %s", error)

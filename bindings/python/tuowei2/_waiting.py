"""Times, and waiting in a way that Ctrl-C can end."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from datetime import timedelta
from typing import TypeAlias, TypeVar, TypeVarTuple

from ._errors import Code, error_of

Seconds: TypeAlias = float | timedelta

NONE = -1
UNLIMITED = 2**63 - 1
_SLICE_SECONDS = 0.05

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


def number(name: str, value: float | None, scale: int = 1) -> int:
    """Gives the C API's form, in which 0 is the default and NONE is a real zero."""
    if value is None:
        return 0
    if not value >= 0:
        raise error_of(Code.INVALID, f"{name} must be 0 or more, not {value}")
    return math.ceil(min(value * scale, UNLIMITED)) or NONE


def _in_seconds(name: str, given: Seconds) -> float:
    if isinstance(given, str):
        raise TypeError(f"{name} must be a number of seconds or a timedelta, not {given!r}")
    return given.total_seconds() if isinstance(given, timedelta) else given


def nanoseconds(name: str, seconds: Seconds | None) -> int:
    return 0 if seconds is None else number(name, _in_seconds(name, seconds), 10**9)


def slices(timeout: Seconds | None) -> Iterator[int]:
    """Cuts a wait into short ones, in nanoseconds, between which Python runs its signal handlers."""
    deadline = math.inf if timeout is None else time.monotonic() + _in_seconds("timeout", timeout)
    while (left := deadline - time.monotonic()) > _SLICE_SECONDS:
        yield int(_SLICE_SECONDS * 1e9)
    yield int(left * 1e9) if left > 0 else 0


def hears_signals() -> bool:
    """Only the main thread does, and not once it is on its way out, when it may start no other."""
    main = threading.main_thread()
    return threading.get_ident() == main.ident and main.is_alive()


def interruptibly(call: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    """Runs a call that cannot be cut into slices. After Ctrl-C it runs on to its own timeout, unheard."""
    if not hears_signals():
        return call(*arguments)
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="tuowei2-wait", daemon=True).start()
    while not wait([outcome], _SLICE_SECONDS).done:
        pass
    return outcome.result()

"""What is sent, and what a sender learns."""

from __future__ import annotations

import enum
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from ._errors import Code, error_of

if TYPE_CHECKING:
    from ._native import ReceiptFields

Payload: TypeAlias = bytes | bytearray | memoryview | str
"""A str is sent as UTF-8."""


class Message(NamedTuple):
    event: str
    payload: Payload = b""
    key: str = ""
    trace_id: str = ""
    dedup_id: str = ""
    headers: Mapping[str, str] | None = None


class Wait(enum.IntEnum):
    """How much a send waits for, beyond being accepted."""

    STORED = 1
    DURABLE = 2
    HANDLED = 3


Level: TypeAlias = Wait | Literal["stored", "durable", "handled"]


def level_of(wait: Level | None) -> int:
    """As the C API counts them."""
    if wait is None or isinstance(wait, Wait):
        return wait or 0
    if isinstance(wait, str) and wait.upper() in Wait.__members__:
        return Wait[wait.upper()]
    raise error_of(Code.INVALID, f"wait must be a tuowei2.Wait, or stored, durable or handled, not {wait!r}")


class Fate(enum.IntEnum):
    ACKED = 1
    DEAD = 2
    DROPPED = 3


class Outcome(NamedTuple):
    group: str
    fate: Fate
    text: bytes
    """The reply of an ack, or else the reason."""


class Receipt(NamedTuple):
    id: int
    trace_id: str
    target_count: int
    live_count: int
    duplicate: bool
    processing_time: float
    """In seconds. This and the outcomes are given at Wait.HANDLED."""
    outcomes: list[Outcome]

    @property
    def reply(self) -> bytes:
        """That of the first group that acked. If none did, this raises and says why."""
        for outcome in self.outcomes:
            if outcome.fate is Fate.ACKED:
                return outcome.text
        if self.outcomes:
            group, _, reason = self.outcomes[0]
            why = f"group {group} did not ack: {reason.decode(errors='replace')}"
        elif self.target_count:
            raise error_of(Code.INVALID, "there is no reply: send with Wait.HANDLED to wait for one")
        else:
            why = "no group subscribes to the event"
        raise error_of(Code.NOT_FOUND, f"there is no reply: {why}")


def receipt_of(fields: ReceiptFields) -> Receipt:
    message_id, trace_id, targets, live, duplicate, processing_ns, answers = fields
    outcomes = [Outcome(group, Fate(fate), text) for group, fate, text in answers]
    return Receipt(message_id, trace_id, targets, live, bool(duplicate), processing_ns / 1e9, outcomes)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def to_json(value: object) -> bytes:
    """Encodes a payload for Delivery.json(), or for any other language's JSON reader."""
    return _ENCODER.encode(value).encode()

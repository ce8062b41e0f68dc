"""A message kernel for the services of one Linux host. tuowei2.aio has the client for asyncio."""

from . import _native
from ._client import Client, Handler
from ._delivery import Delivery, Result, ack, fatal, retry, retry_after
from ._direct import Change, DirectMessage, DirectPublisher, DirectSubscriber, Notice
from ._errors import (
    ClosedError,
    Code,
    Error,
    ForkedError,
    InvalidError,
    NoSupervisorError,
    NotSentError,
    OutcomeUnknownError,
    UndecodableError,
)
from ._messages import Fate, Message, Outcome, Payload, Receipt, Wait, to_json
from ._options import Options
from ._subscription import Subscription

__version__ = _native.VERSION

__all__ = [
    "Change",
    "Client",
    "ClosedError",
    "Code",
    "Delivery",
    "DirectMessage",
    "DirectPublisher",
    "DirectSubscriber",
    "Error",
    "Fate",
    "ForkedError",
    "Handler",
    "InvalidError",
    "Message",
    "NoSupervisorError",
    "NotSentError",
    "Notice",
    "Options",
    "Outcome",
    "OutcomeUnknownError",
    "Payload",
    "Receipt",
    "Result",
    "Subscription",
    "UndecodableError",
    "Wait",
    "ack",
    "fatal",
    "retry",
    "retry_after",
    "to_json",
]

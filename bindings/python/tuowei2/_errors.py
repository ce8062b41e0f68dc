"""The library's failures, as exceptions."""

import enum


class Code(enum.IntEnum):
    """The C API's tuowei2_code."""

    INVALID = 1
    LIMIT = 2
    NO_SUPERVISOR = 3
    FULL = 4
    NOT_SENT = 5
    OUTCOME_UNKNOWN = 6
    DENIED = 7
    VERSION_MISMATCH = 8
    NAME_IN_USE = 9
    NOT_FOUND = 10
    NEEDS_FORCE = 11
    CLOSED = 12
    FORKED = 13
    DAMAGED = 14
    SYSTEM = 15


class Error(Exception):
    """A failure, whose text names the cause and says what to do."""

    code: Code = Code.SYSTEM
    accepted: int = 0
    """How many of the call's messages were accepted before it failed."""


class InvalidError(Error, ValueError):
    """A bad or oversized argument, name or setting."""


class NoSupervisorError(Error):
    """Nothing answers at the registry address. Nothing was sent."""


class NotSentError(Error):
    """The wait ended before the message was accepted. Sending it again is safe."""


class OutcomeUnknownError(Error):
    """The message was accepted, but the wait ended first. It may still be delivered."""


class ClosedError(Error):
    """The object was closed, or the delivery settled."""


class ForkedError(Error):
    """The object belongs to the parent process. Make a new Client after fork()."""


class UndecodableError(ValueError):
    """A payload cannot be decoded. Out of a handler, it makes the message a dead letter at once."""


_CLASSES: dict[int, type[Error]] = {
    Code.INVALID: InvalidError,
    Code.LIMIT: InvalidError,
    Code.NO_SUPERVISOR: NoSupervisorError,
    Code.FULL: NotSentError,
    Code.NOT_SENT: NotSentError,
    Code.OUTCOME_UNKNOWN: OutcomeUnknownError,
    Code.CLOSED: ClosedError,
    Code.FORKED: ForkedError,
}


def error_of(code: int, text: str, accepted: int = 0) -> Error:
    error = _CLASSES.get(code, Error)(text)
    error.code = Code(code)
    error.accepted = accepted
    return error

"""Waits for an object store or a scheduler that has stopped answering."""

import math
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

from arcmill.errors import UsageError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PATIENCE = "ARCMILL_OUTAGE_SECONDS"
# Half of a claim's lease, so that a run which has waited still holds its claim.
_DEFAULT_SECONDS = 300
_PAUSE_SECONDS = 2
# By name, since each client has classes of its own, and comes with an extra.
_UNANSWERED = {
    *("ConnectionError", "TimeoutError", "ClientConnectionError", "ClientPayloadError"),
    *("HTTPClientError", "IncompleteRead", "ServiceRequestError", "ServiceResponseError"),
}
_UNAVAILABLE = (429, 500, 502, 503, 504)


class Outage(OSError):
    """A store did not answer a worker."""


def is_outage(error: BaseException) -> bool:
    """Whether the same request may get through later."""
    return any(
        isinstance(cause, Outage)
        or http_status(cause) in _UNAVAILABLE
        or not _UNANSWERED.isdisjoint(kind.__name__ for kind in type(cause).__mro__)
        for cause in _causes(error)
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def http_status(error: BaseException) -> int | None:
    """That of Azure's or gcsfs's error, or of the error from botocore that s3fs has translated."""
    response = getattr(error.__cause__, "response", None)
    if isinstance(response, dict):
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")  # type: ignore[no-any-return]
    return getattr(error, "status_code", None) or getattr(error, "code", None)


def patience_seconds() -> float:
    given = os.getenv(PATIENCE, "").strip()
    try:
        seconds = float(given or _DEFAULT_SECONDS)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise UsageError(f"{PATIENCE} is '{given}': give a number of seconds, such as 600")
    return seconds


class Patience:
    """How long something has gone without answering."""

    def __init__(self, subject: str) -> None:
        self._subject, self._seconds = subject, patience_seconds()
        self._since: float | None = None

    def lasts(self, cause: object) -> bool:
        """Note a failure, and say whether to try again."""
        if self._since is None:
            self._since = time.monotonic()
            if self._seconds:
                line = str(cause).strip().partition("\n")[0] or type(cause).__name__
                self._say(f"does not answer, so this waits up to {self._seconds:g} s: {line}")
        return time.monotonic() - self._since < self._seconds

    def renew(self) -> None:
        if self._since is not None:
            self._say(f"answers again, after {time.monotonic() - self._since:.0f} s")
            self._since = None

    def _say(self, message: str) -> None:
        print(f"{self._subject} {message}", file=sys.stderr, flush=True)


def pause() -> None:
    """For a random time, so that a cluster's workers do not all come back at once."""
    time.sleep(random.uniform(0.5, 1.5) * _PAUSE_SECONDS)


# The stores that have answered this process. One that never has may well be a wrong address.
_known: dict[str, Patience] = {}


def patiently(
    store: str,
    request: Callable[Arguments, Result],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Result:
    """Make a request that can be repeated, until it is answered or the patience runs out."""
    try:
        while True:
            try:
                result = request(*arguments, **options)
            except Exception as error:
                if not is_outage(error):
                    if isinstance(error, FileNotFoundError | FileExistsError):
                        _answered(store)
                    raise
                if not (patience := _known.get(store)) or not patience.lasts(error):
                    _known.pop(store, None)
                    raise
                pause()
            else:
                _answered(store)
                return result
    except KeyboardInterrupt:
        # Or the run would wait once more, to tidy up.
        _known.pop(store, None)
        raise


def _answered(store: str) -> None:
    if patience := _known.get(store):
        patience.renew()
    else:
        _known[store] = Patience(f"the store at {store}")

"""An alert as JSON, posted to a URL. The URL is often a secret, so no message holds it."""

import html
import json
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from arcmill.errors import ArcmillError
from arcmill.operations.monitoring.alerts import Alert

_WAITS = (0, 1, 5)


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow one as a GET, without the alert but with its credentials."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post_alert(
    url: str, alert: Alert, dag_id: str, run_id: str, headers: Mapping[str, str] | None = None
) -> None:
    body = {
        # Chat services show `text`, and would read <...> in a file's name as a mention or a link.
        "text": html.escape(f"{dag_id}: {alert.message}", quote=False),
        "kind": alert.kind,
        "message": alert.message,
        "dag_id": dag_id,
        "run_id": run_id,
        "details": alert.details,
    }
    sent = {"Content-Type": "application/json", "User-Agent": "arcmill", **(headers or {})}
    for wait in _WAITS:
        time.sleep(wait)
        try:
            # Unlike httpx and requests, urllib logs no URL.
            request = Request(url, json.dumps(body).encode(), sent)
            build_opener(_NoRedirects).open(request, timeout=10).close()
            return
        except HTTPError as error:
            cause = f"status {error.code}"
            if error.code < HTTPStatus.BAD_REQUEST:
                cause += ", a redirect, which is not followed: give the webhook's final URL"
            if error.code < 500 and error.code != HTTPStatus.TOO_MANY_REQUESTS:
                break
        except (OSError, HTTPException, ValueError) as error:
            cause = type(getattr(error, "reason", error)).__name__
    raise ArcmillError(f"the webhook did not take the alert: {cause}")

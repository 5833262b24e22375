"""Alerts: their settings, the rules that raise them from a run's figures, and the webhook."""

import html
import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, Literal
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pydantic import Field, field_validator

from arcmill.errors import ArcmillError
from arcmill.settings import Settings

AlertKind = Literal[
    "failure", "retry", "fault", "rejects", "confidence", "languages", "silence", "not_promoted"
]
Figures = Mapping[str, Any]

_RUNS_COMPARED = 10
_FILES_NAMED = 5
_STANDARD_ERRORS = 3
_WAITS = (0, 1, 5)


class AlertSettings(Settings):
    webhook: str | None = None
    # An Airflow connection that holds the webhook's URL, for one that is a secret.
    webhook_connection: str | None = None
    mute: tuple[AlertKind, ...] = ()

    @field_validator("webhook")
    @classmethod
    def _http(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("http://", "https://")):
            raise ValueError("give a URL that starts with http:// or https://")
        return url


class FeedAlertSettings(AlertSettings):
    # These three are differences from the runs before, in shares of 1.
    reject_jump: float = Field(0.02, gt=0, le=1)
    confidence_fall: float = Field(0.03, gt=0, le=1)
    language_shift: float = Field(0.15, gt=0, le=1)
    # A smaller run is compared with nothing.
    min_documents: int = Field(20, ge=1)
    silent_hours: float | None = Field(None, gt=0, allow_inf_nan=False)
    # How often a fault or a silence is told again while it lasts.
    repeat_hours: float = Field(24, gt=0)


@dataclass(frozen=True)
class Alert:
    kind: AlertKind
    message: str
    details: dict[str, Any] = field(default_factory=dict)
    # What a lasting condition is about, so that its alert is not sent at every run.
    subjects: tuple[str, ...] = ()


def run_alerts(
    run: Figures, history: Sequence[Figures], rules: FeedAlertSettings
) -> Iterator[Alert]:
    """Alerts for what is worse in `run` than in the runs before it."""
    earlier = [r for r in history if r["run_id"] != run["run_id"] and r["command"] != "reparse"]
    usual = [r for r in earlier if _records(r)][-_RUNS_COMPARED:]
    if not usual or _records(run) < rules.min_documents:
        return
    rejected = run["rejects"] / _records(run)
    before = sum(r["rejects"] for r in usual) / sum(map(_records, usual))
    if run["rejects"] > 1 and _stands_out(
        rejected - before, before, _records(run), rules.reject_jump
    ):
        reason = max(run["reasons"], key=run["reasons"].get)
        yield Alert(
            "rejects",
            f"{rejected:.1%} of the records were rejected, mostly as {reason}; "
            f"the runs before had {before:.1%}",
            {"now": rejected, "before": before, "reasons": run["reasons"]},
        )
    if run["documents"] >= rules.min_documents:
        yield from _confidence(run, usual, rules)
        # A reparse reads old documents, whose languages are no news.
        if run["command"] != "reparse":
            yield from _languages(run, usual, rules)


def fault_alerts(run: Figures) -> Iterator[Alert]:
    """One alert for the faults of this run and all the inputs that are still listed as faulty."""
    inputs = sorted(run["faulty_inputs"], key=lambda fault: -fault["since"])
    if not (inputs or run["faults"]):
        return
    lines = [f"{f['source']} {f['detail']}" for f in inputs[:_FILES_NAMED]]
    if unnamed := len(inputs[_FILES_NAMED:]):
        lines.append(f"{unnamed:,} more files are listed by `arcmill status`")
    # The run's own faults name the same files again.
    lines += [fault for fault in run["faults"] if not any(f["source"] in fault for f in inputs)]
    subjects = [f"{fault['source']} {fault['since']}" for fault in inputs]
    yield Alert(
        "fault",
        "; ".join(lines),
        {"faults": run["faults"], "faulty_inputs": inputs[:_FILES_NAMED]},
        () if run["faults"] and not inputs else (*subjects, *run["faults"]),
    )


def silence_alerts(
    history: Sequence[Figures], rules: FeedAlertSettings, watched_since: float, now: float
) -> Iterator[Alert]:
    """A feed that has never had data is silent from `watched_since`."""
    last = last_data(history)
    since = watched_since if last is None else last
    hours = (now - since) / 3600
    if rules.silent_hours is not None and hours >= rules.silent_hours:
        yield Alert(
            "silence",
            f"no new document has come since {datetime.fromtimestamp(since, UTC):%F %R} UTC, "
            f"which is more than {rules.silent_hours:g} hours ago",
            {"since": since, "hours": hours},
            (f"silence {since}",),
        )


def last_data(history: Sequence[Figures]) -> float | None:
    """When the latest run that added documents ended."""
    adding = (run for run in history if run["documents"] and run["command"] != "reparse")
    return max((run["finished"] for run in adding), default=None)


def _confidence(
    run: Figures, usual: Sequence[Figures], rules: FeedAlertSettings
) -> Iterator[Alert]:
    rated = [r for r in usual if r["mean_confidence"] is not None and r["words"]]
    if not rated or (mean := run["mean_confidence"]) is None:
        return
    before = sum(r["mean_confidence"] * r["words"] for r in rated) / sum(r["words"] for r in rated)
    if before - mean >= rules.confidence_fall:
        changed = run["model"] != rated[-1]["model"]
        cause = f", with the new model {run['model_version'] or run['model']}" if changed else ""
        yield Alert(
            "confidence",
            f"the mean confidence fell from {before:.3f} to {mean:.3f}{cause}",
            {"now": mean, "before": before},
        )


def _languages(run: Figures, usual: Sequence[Figures], rules: FeedAlertSettings) -> Iterator[Alert]:
    now, before = _language_shares([run]), _language_shares(usual)
    if not (now and before):
        return
    changes = {code: now.get(code, 0) - before.get(code, 0) for code in sorted({*now, *before})}
    moved = [
        f"{code} from {before.get(code, 0):.0%} to {now.get(code, 0):.0%}"
        for code, change in changes.items()
        if _stands_out(abs(change), before.get(code, 0), run["documents"], rules.language_shift)
    ]
    if moved:
        details = {"now": now, "before": before}
        yield Alert("languages", f"the languages shifted: {', '.join(moved)}", details)


def _language_shares(runs: Sequence[Figures]) -> dict[str, float]:
    documents: dict[str, float] = {}
    for run in runs:
        for code, share in run["shares"].get("language", {}).items():
            documents[code] = documents.get(code, 0) + share * run["documents"]
    total = sum(documents.values())
    return {code: count / total for code, count in documents.items() if count}


def _stands_out(change: float, usual: float, sample: int, limit: float) -> bool:
    """Whether a share has changed by `limit`, and by more than chance moves it in such a sample."""
    return change >= max(limit, _STANDARD_ERRORS * math.sqrt(usual * (1 - usual) / sample))


def _records(run: Figures) -> int:
    return int(run["documents"] + run["rejects"])


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow one as a GET, without the alert but with its credentials."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post_alert(
    url: str, alert: Alert, dag_id: str, run_id: str, headers: Mapping[str, str] | None = None
) -> None:
    """Post the alert as JSON. The URL is often a secret, so no message holds it."""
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

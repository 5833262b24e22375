"""The `[alerts]` table of a feed or a retraining."""

from typing import Literal

from pydantic import Field, field_validator

from arcmill.settings import Settings

AlertKind = Literal[
    "failure", "retry", "fault", "rejects", "confidence", "languages", "silence", "not_promoted"
]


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

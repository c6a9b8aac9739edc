"""What the server writes to standard error: its own failures, and no secret."""

import logging
import re
from typing import Any

# A token or an invitation, or the end of a link that sets a password.
_SECRET = re.compile(r"pm_[\w-]{20,}|(?<=/welcome/)\S+")


class Redacting(logging.Formatter):
    """The address of a request that failed is logged, and may be a secret link."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub("[secret]", super().format(record))


LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"()": Redacting, "fmt": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Refusals and a queue of requests are ordinary.
    "loggers": {
        "django.request": {"level": "ERROR", "filters": ["not_unready"]},
        "django.security": {"level": "CRITICAL"},
        "waitress.queue": {"level": "ERROR"},
    },
    "filters": {
        "not_unready": {
            "()": "django.utils.log.CallbackFilter",
            "callback": lambda record: getattr(record, "status_code", 0) != 503,
        }
    },
}

"""What the server writes to standard error: its own failures, and no secret."""

import logging
import re

# A token or an invitation, or the end of a link that sets a password.
_SECRET = re.compile(r"pm_[\w-]{20,}|(?<=/welcome/)\S+")


class Redacting(logging.Formatter):
    """The address of a request that failed is logged, and may be a secret link."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub("[secret]", super().format(record))


def _is_not_about_being_unready(record: logging.LogRecord) -> bool:
    """A health check would otherwise log its 503 each time that it is polled."""
    return getattr(record, "status_code", None) != 503


LOGGING = {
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
            "callback": _is_not_about_being_unready,
        }
    },
}

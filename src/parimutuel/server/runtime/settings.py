"""Django's settings, made from the options of `serve`."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url
import django
from django.conf import settings

from parimutuel import report
from parimutuel.core.errors import InputError
from parimutuel.server.runtime.logs import LOGGING

_HSTS_SECONDS = 365 * 24 * 3600
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_SQLITE_OPTIONS = {
    # A commit reaches the disk before it returns, and writers queue in place of failing.
    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    "transaction_mode": "IMMEDIATE",
    "timeout": 60,
}


@dataclass(frozen=True)
class Site:
    """Each field is the option of the same name."""

    data: Path
    database: str | None = None
    host: str = "127.0.0.1"
    port: int = 8000
    url: str | None = None

    def __post_init__(self) -> None:
        parts = urlsplit(self.url or "http://localhost")
        is_web_address = parts.scheme in {"http", "https"} and parts.hostname
        has_path = parts.path.strip("/") != ""
        if not is_web_address or has_path:
            raise InputError(advice="give an address with no path, as in {url:https://example.org}")

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def local_address(self) -> str:
        host = _LOOPBACK_FOR_WILDCARD.get(self.host, self.host)
        if ":" in host:  # IPv6
            host = f"[{host}]"
        return f"http://{host}:{self.port}"

    @property
    def address(self) -> str:
        return (self.url or self.local_address).rstrip("/")

    @property
    def is_secure(self) -> bool:
        return urlsplit(self.address).scheme == "https"

    @property
    def sqlite_file(self) -> Path:
        return self.data / "parimutuel.sqlite3"


def configure(site: Site, **overrides: object) -> None:
    """The secret key is not among them, since it is in the database."""
    settings.configure(**(settings_of(site) | overrides))
    django.setup()


def settings_of(site: Site) -> dict[str, object]:
    validation = "django.contrib.auth.password_validation"
    return {
        "ALLOWED_HOSTS": _allowed_hosts(site),
        "CSRF_TRUSTED_ORIGINS": [site.address],
        "CSRF_FAILURE_VIEW": "parimutuel.server.pages.errors.stale_form",
        "CSRF_COOKIE_SECURE": site.is_secure,
        "SESSION_COOKIE_SECURE": site.is_secure,
        "SECURE_SSL_REDIRECT": site.is_secure,
        "SECURE_SSL_HOST": urlsplit(site.address).netloc,
        "SECURE_HSTS_SECONDS": _HSTS_SECONDS if site.is_secure else 0,
        # These would extend HSTS to subdomains, which only the domain's owner can decide.
        "SILENCED_SYSTEM_CHECKS": ["security.W005", "security.W021"],
        "PUBLIC_ADDRESS": site.address if site.url else None,
        "DATABASES": {"default": _database(site)},
        "DEFAULT_AUTO_FIELD": "django.db.models.BigAutoField",
        "INSTALLED_APPS": [
            "django.contrib.auth",
            "django.contrib.contenttypes",
            "django.contrib.sessions",
            "django.contrib.messages",
            "django.contrib.humanize",
            "django.contrib.staticfiles",
            "ninja",  # So that the API's page is served from here.
            "parimutuel.server",
        ],
        "MIDDLEWARE": [
            "django.middleware.security.SecurityMiddleware",
            "whitenoise.middleware.WhiteNoiseMiddleware",
            "parimutuel.server.runtime.headers.add_headers",
            "parimutuel.server.pages.sent_forms.ActOnce",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
            "django.middleware.clickjacking.XFrameOptionsMiddleware",
        ],
        "ROOT_URLCONF": "parimutuel.server.urls",
        "TEMPLATES": [
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {
                    "builtins": [
                        "parimutuel.server.pages.filters",
                        "django.contrib.humanize.templatetags.humanize",
                        "django.templatetags.static",
                    ],
                    "context_processors": [
                        "django.template.context_processors.request",
                        "django.contrib.auth.context_processors.auth",
                        "django.contrib.messages.context_processors.messages",
                    ],
                },
            }
        ],
        "STATIC_URL": "/static/",
        "STATICFILES_DIRS": [("charts", Path(report.__file__).parent / "charts/assets")],
        "IS_STATIC_SITE": False,  # Whether pages are being written as files, for a static host.
        "WHITENOISE_USE_FINDERS": True,
        "AUTH_USER_MODEL": "server.Person",
        "AUTH_PASSWORD_VALIDATORS": [
            {"NAME": f"{validation}.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
            {"NAME": f"{validation}.CommonPasswordValidator"},
        ],
        "LOGIN_URL": "sign_in",
        "LOGIN_REDIRECT_URL": "home",
        "LOGOUT_REDIRECT_URL": "home",
        "USE_I18N": False,
        "TIME_ZONE": "UTC",
        "LOGGING": LOGGING,
    }


def _allowed_hosts(site: Site) -> list[str | None]:
    if not site.is_loopback and not site.url:
        return ["*"]  # There is no telling by which names others know this machine.
    # On loopback, any other name would be a page that has rebound its own to this machine.
    return ["localhost", "127.0.0.1", "[::1]", site.host, urlsplit(site.address).hostname]


def _database(site: Site) -> dict[str, object]:
    database: dict[str, object] = {"ENGINE": "django.db.backends.sqlite3", "NAME": site.sqlite_file}
    if site.database:
        try:
            database = dict(dj_database_url.parse(site.database))
        except ValueError:
            database = {}  # Refused below.
    engine = str(database.get("ENGINE")).rpartition(".")[2]
    if engine not in {"sqlite3", "postgresql"} or database["NAME"] == ":memory:":
        raise InputError(advice="give an address such as {database:postgresql://user@host/name}")
    # Connections are kept open, and checked before each request.
    database["CONN_MAX_AGE"] = None
    database["CONN_HEALTH_CHECKS"] = True
    if engine == "sqlite3":
        database["OPTIONS"] = _SQLITE_OPTIONS
    return database

"""Django's settings. Operators set the SLOTBOARD_ variables that docs/settings.md lists."""

import re
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured
from pythonjsonlogger.core import RESERVED_ATTRS

from controlplane import datadir
from controlplane.variables import Variables

MAX_DAYS = 36_500

_variables = Variables(read_elsewhere=("DATA_DIR", "SECRET_KEY"))
_text, _number = _variables.text, _variables.number

DATA_DIR = datadir.location()
SECRET_KEY = datadir.secret_key(DATA_DIR)
BOOTSTRAP_TOKEN = _variables.secret("BOOTSTRAP_TOKEN")
LEAK_GRACE = _number("LEAK_GRACE", None, "seconds", 0, 30 * 24 * 3600)
HISTORY_DAYS = _number("HISTORY_DAYS", 90, "days", 1, MAX_DAYS)
CURRENCY = _variables.currency("CURRENCY", "USD")
AUDIT_DAYS = _number("AUDIT_DAYS", 365, "days", 1, MAX_DAYS)
AUTO_REPAIRS_PER_HOUR = _number("AUTO_REPAIRS_PER_HOUR", 10, "repairs", 0, 100_000)
METRICS_TOKEN = _text("METRICS_TOKEN")
ALERTMANAGER_URLS = _variables.urls("ALERTMANAGER_URL")
ALERTMANAGER_TOKEN = _variables.token("ALERTMANAGER_TOKEN")
ALERTMANAGER_CA = _variables.certificates("ALERTMANAGER_CA")
WEBHOOK_KEY = _variables.secret("WEBHOOK_KEY") or SECRET_KEY

PUBLIC_URL = _variables.url("PUBLIC_URL").rstrip("/").lower()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += _variables.hosts("ALLOWED_HOSTS")
if PUBLIC_URL:
    if not re.fullmatch(r"https?://[^/?#@\s]+", PUBLIC_URL):
        raise ImproperlyConfigured("SLOTBOARD_PUBLIC_URL must be like https://host, with no path.")
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
TRUSTED_PROXIES = _variables.networks("TRUSTED_PROXIES")
# Anyone may send this header, but a browser cannot be made to, so a lie harms only the liar.
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^api/", r"^metrics$"]  # for callers inside the cluster
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
SESSION_ENGINE = "frontend.accounts.sessions"
SESSION_COOKIE_AGE = 7 * 24 * 3600
CSRF_COOKIE_HTTPONLY = True
# Cookies are shared by all ports of a host, so Django's default names would collide.
SESSION_COOKIE_NAME = "slotboard_session"
CSRF_COOKIE_NAME = "slotboard_csrf"

OIDC_ISSUER = _variables.url("OIDC_ISSUER")
OIDC_CLIENT_ID = _text("OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = _text("OIDC_CLIENT_SECRET")
OIDC_SCOPES = _text("OIDC_SCOPES", "profile email").replace(",", " ")
OIDC_GROUPS_CLAIM = _text("OIDC_GROUPS_CLAIM", "groups")
OIDC_ADMIN_GROUP = OIDC_ISSUER and _text("OIDC_ADMIN_GROUP")
if bool(OIDC_ISSUER) != bool(OIDC_CLIENT_ID):
    raise ImproperlyConfigured("Set both SLOTBOARD_OIDC_ISSUER and SLOTBOARD_OIDC_CLIENT_ID.")
if OIDC_ISSUER and not re.match(r"https://.|http://(localhost|127\.0\.0\.1)([:/]|$)", OIDC_ISSUER):
    raise ImproperlyConfigured("SLOTBOARD_OIDC_ISSUER must be an https:// URL, or on localhost.")

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "devices",
    "quotas",
    "frontend",
    "controlplane",
]
MIDDLEWARE = [
    "controlplane.probes.probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "frontend.middleware.SecurityHeaders",
    "frontend.zones.ReaderZone",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "frontend.middleware.SignInRequired",
    "frontend.middleware.ErrorPages",
]
ROOT_URLCONF = "controlplane.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Served straight from the packages: nothing to collect.
LOGIN_URL = "/sign-in/"
PASSWORD_RESET_TIMEOUT = 24 * 3600  # the life of a sign-in link
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CLUSTER_GATEWAY = "controlplane.writes.gateway.open_gateway"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "controlplane.api.core.authentication.BearerToken",
        "controlplane.api.core.authentication.Session",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["controlplane.api.core.authentication.Authenticated"],
    "DEFAULT_PARSER_CLASSES": ["controlplane.api.core.bodies.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["controlplane.api.core.bodies.JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "controlplane.api.core.bodies.AlwaysJson",
    "DEFAULT_SCHEMA_CLASS": "controlplane.api.core.schema.AutoSchema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "controlplane.api.core.errors.respond",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Slotboard",
    "DESCRIPTION": "Devices in Kubernetes: who holds them, and where a pod would fit.",
    "VERSION": "v1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": REST_FRAMEWORK["DEFAULT_PERMISSION_CLASSES"],
    "POSTPROCESSING_HOOKS": [],  # The default one names an enum after its field, so names collide.
}

DATABASES: dict[str, Any]
if database_url := _text("DATABASE_URL"):
    try:
        DATABASES = {"default": dj_database_url.parse(database_url, conn_health_checks=True)}
        if "postgresql" not in DATABASES["default"]["ENGINE"]:
            raise ValueError
    except ValueError:
        raise ImproperlyConfigured(
            "SLOTBOARD_DATABASE_URL must be like postgresql://USER:PASSWORD@HOST/NAME, "
            "with any special characters percent-encoded."
        ) from None
else:
    DATABASES = {
        "default": {
            "ENGINE": "controlplane.sqlite",
            "NAME": DATA_DIR / datadir.DATABASE_FILE,
            "OPTIONS": {
                # A deferred transaction that turns to writing fails instead of waiting.
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            },
        }
    }
DATABASES["default"]["CONN_MAX_AGE"] = 600

REDIS_URL = _variables.url("REDIS_URL")
if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://")):
    raise ImproperlyConfigured("SLOTBOARD_REDIS_URL must start with redis:// or rediss://.")
if not re.fullmatch(r"/?[0-9]*", urlsplit(REDIS_URL).path):
    raise ImproperlyConfigured("SLOTBOARD_REDIS_URL must end in a database's number, such as /0.")
if REDIS_URL.startswith("rediss://"):  # Celery would otherwise accept any certificate.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required"}
CHANNEL_LAYERS = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [REDIS_URL]},
    }
    if REDIS_URL
    else {"BACKEND": "frontend.live.layer.ThreadSafeLayer"}
}
CELERY_BROKER_URL = REDIS_URL or "memory://localhost/"
CELERY_BROKER_TRANSPORT_OPTIONS = {"polling_interval": 0.05}
CELERY_WORKER_PREFETCH_MULTIPLIER = 1 if REDIS_URL else 0
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_TASK_IGNORE_RESULT = True
if not database_url:  # SQLite's connections never break, and each new one must parse the schema.
    CELERY_DB_REUSE_MAX = 1000

LOG_FORMAT = _text("LOG_FORMAT", "plain").lower()
if LOG_FORMAT not in ("plain", "json"):
    raise ImproperlyConfigured(f"SLOTBOARD_LOG_FORMAT must be plain or json, not {LOG_FORMAT!r}.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "name", "message"],
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": True,
            # Django attaches the request, and Celery a task's arguments.
            "reserved_attrs": [*RESERVED_ATTRS, "request", "data", "color_message"],
        },
    },
    "filters": {"full": {"()": "devices.core.disk.WithoutTraceback"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT, "filters": ["full"]}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{name: {"level": "INFO"} for name in ("controlplane", "devices", "frontend", "quotas")},
        "django.request": {"level": "ERROR"},  # a 4xx is the caller's news, and may name a token
    },
}

_variables.refuse_misspelt()

"""The site's settings, read from the environment. docs/settings.md lists the names."""

from datetime import timedelta
from pathlib import Path

from fluksio.config import data, logs, services
from fluksio.config import environment as env

_root = Path(__file__).resolve().parent.parent
_checkout = _root if (_root / "manage.py").exists() and (_root / "templates").is_dir() else None
env.load((_checkout or Path.cwd()) / ".env")

DATA_DIR = data.data_dir(_checkout)
DEBUG = env.flag("DEBUG")
SECRET_KEY = env.text("SECRET_KEY") or data.generated_secret(DATA_DIR)
SECRET_KEY_FALLBACKS = env.items("SECRET_KEY_FALLBACKS")
DATABASES = {"default": services.database(DATA_DIR)}
CHANNEL_LAYERS = services.channel_layers()
LOGGING = logs.logging_config()

INSTALLED_APPS = [
    "fluksio",
    "fluksio.accounts",
    "fluksio.flows",
    "ai",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "ninja",  # Serves the OpenAPI page's files from here, not from a CDN.
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "fluksio.middleware.content_security_policy",
    "django.middleware.gzip.GZipMiddleware",
    "ai.forms.FormsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "fluksio.middleware.language",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "fluksio.urls"
ASGI_APPLICATION = "fluksio.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Pages. Installed from a wheel, templates and static files are inside their apps.
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_checkout / "templates"] if _checkout else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_checkout / "static"] if _checkout else []
MEDIA_ROOT = DATA_DIR / "files"  # No URL leads here: the assistant's API gives each file to its owner.
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "fluksio.server.static.VersionedStorage"},
}
CSRF_FAILURE_VIEW = "fluksio.error_views.csrf_failure"
LANGUAGE_CODE = env.text("LANGUAGE_CODE", "en")
LOCALE_PATHS = [DATA_DIR / "locale"]
TIME_ZONE = env.time_zone("TIME_ZONE")

# Accounts
AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "accounts:login"
LOGIN_REDIRECT_URL = "ai:chat"

# Counted by name and address together, so that nobody can lock a colleague, or a whole office, out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_HANDLER = "fluksio.accounts.throttle.Handler"
AXES_LOCKOUT_CALLABLE = "fluksio.accounts.throttle.locked_out"

# The network
ALLOWED_HOSTS = [*env.items("ALLOWED_HOSTS"), "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [origin.rstrip("/") for origin in env.items("CSRF_TRUSTED_ORIGINS")]
BEHIND_PROXY = env.flag("BEHIND_PROXY")
if BEHIND_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = env.integer("HSTS_SECONDS", 30 * 24 * 3600)
    # Browsers preload only sites that ask for a year or more, so the default of 30 days is safe to undo.
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# The assistant
AI_TOOLS = "fluksio.assistant.toolbox"
AI_DATA_NAME = "flows"
AI_BASE_TEMPLATE = "fluksio/base.html"
AI_ISOLATE_PAGE = False  # This site's scripts and styles are written to go with the chat's.
globals().update(env.assistant_settings())

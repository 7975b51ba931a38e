from pathlib import Path

_ROOT = Path(__file__).parents[3]
_CONTRIB = ("admin", "auth", "contenttypes", "messages", "sessions", "staticfiles")

SECRET_KEY = "for a test"
ALLOWED_HOSTS = ["testserver"]
USE_TZ = False
INSTALLED_APPS = ["tests.admin.other_site", "ai", *(f"django.contrib.{name}" for name in _CONTRIB)]
AUTH_USER_MODEL = "other_site.Member"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
MIGRATION_MODULES = dict.fromkeys(["ai", *_CONTRIB])
ROOT_URLCONF = "tests.admin.other_site.urls"
STATIC_URL = "/static/"
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ROOT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
            ]
        },
    }
]
AI_METRICS_TOKEN = "scrape-me"

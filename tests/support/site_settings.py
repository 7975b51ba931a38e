"""The site's settings for servers that tests start. Only the password hash differs: the real one is slow."""

from fluksio.settings import *  # noqa: F403

PASSWORD_HASHERS = [
    "django.contrib.auth.hashers.MD5PasswordHasher",
    "django.contrib.auth.hashers.PBKDF2PasswordHasher",
]

import uuid

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models


class Member(AbstractBaseUser):
    uuid = models.UUIDField(primary_key=True, default=uuid.uuid4)
    email = models.EmailField(unique=True)
    is_superuser = models.BooleanField(default=False)
    is_staff = True

    objects = BaseUserManager()

    USERNAME_FIELD = "email"

    def has_perm(self, permission, obj=None):
        return True

    def has_module_perms(self, app_label):
        return True

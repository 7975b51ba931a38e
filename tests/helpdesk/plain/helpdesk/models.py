import uuid

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models


class Agent(AbstractBaseUser):
    """No username, no groups, no staff flag: as little as Django allows."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    email = models.EmailField(unique=True)
    team = models.CharField(max_length=50)

    USERNAME_FIELD = "email"
    objects = BaseUserManager()


class Ticket(models.Model):
    subject = models.CharField(max_length=200)
    team = models.CharField(max_length=50)
    status = models.CharField(max_length=10, choices=[("open", "Open"), ("closed", "Closed")], default="open")

    def __str__(self):
        return self.subject

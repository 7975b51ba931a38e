"""The workers that are alive, so that a door with no worker of its own knows whether a turn would run."""

from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models.functions import Now

from ai.core.text import ID_LENGTH

LEASE = timedelta(seconds=20)


class WorkerLeaseQuerySet(models.QuerySet["WorkerLease"]):
    def alive(self) -> Self:
        return self.filter(renewed__gte=Now() - LEASE)

    def renew(self, worker_id: str) -> None:
        if not self.filter(pk=worker_id).update(renewed=Now()):
            self.filter(renewed__lt=Now() - LEASE).delete()
            self.create(pk=worker_id, renewed=Now())


class WorkerLease(models.Model):
    id = models.CharField(primary_key=True, max_length=ID_LENGTH)
    renewed = models.DateTimeField()  # By the database's clock, which all machines share.

    objects = WorkerLeaseQuerySet.as_manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Worker {self.pk}"

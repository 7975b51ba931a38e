"""Files that users attach. Their bytes are in Django's storage, under names that cannot be guessed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.conf import settings
from django.core.files.storage import Storage, storages
from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from ai.core.errors import NotFound
from ai.core.parts import FilePart
from ai.core.text import ID_LENGTH, new_id
from ai.models.chat import Thread

MAX_FILE_BYTES = 10 * 2**20
MAX_FILES = 10  # With one question.


def storage() -> Storage:
    return storages["ai" if "ai" in settings.STORAGES else "default"]


class FileManager(models.Manager["File"]):
    def find(self, user_id: Any, ids: Sequence[str]) -> list["File"]:
        found = self.filter(owner_id=user_id).defer("text").in_bulk(ids)
        if len(found) < len(set(ids)):
            raise NotFound("There is no such file. It may have been deleted with its chat, or never used.")
        return [found[id] for id in dict.fromkeys(ids)]


class File(models.Model):
    id = models.CharField(primary_key=True, max_length=ID_LENGTH, default=new_id)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    threads = models.ManyToManyField(Thread, related_name="files")
    is_used = models.BooleanField(default=False)  # From then on it lasts as long as one of its threads.
    name = models.CharField(max_length=200)
    media_type = models.CharField(max_length=100)  # By its content, whatever its name says.
    size = models.PositiveIntegerField()
    path = models.CharField(max_length=200)
    # A JPEG that providers accept, for a picture that is too large for them.
    small_path = models.CharField(max_length=200, blank=True)
    text = models.TextField(blank=True)
    characters = models.PositiveIntegerField(default=0)
    pages = models.PositiveIntegerField(default=0)
    created = models.DateTimeField(default=timezone.now)

    objects = FileManager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"File {self.pk}"  # Its name is private, and the admin lists what a deletion removes.

    @property
    def is_picture(self) -> bool:
        return self.media_type.startswith("image/")

    def as_part(self) -> FilePart:
        tokens = 1600 if self.is_picture else min(self.characters, 20_000) // 3
        return FilePart(self.pk, self.name, self.media_type, self.size, tokens)


@receiver(post_delete, sender=Thread)
def _delete_its_files(instance: Thread, **kwargs: object) -> None:
    File.objects.filter(owner_id=instance.owner_id, is_used=True, threads=None).defer("text").delete()


@receiver(post_delete, sender=File)
def _delete_its_bytes(instance: File, **kwargs: object) -> None:
    for path in filter(None, [instance.path, instance.small_path]):
        transaction.on_commit(partial(storage().delete, path), robust=True)

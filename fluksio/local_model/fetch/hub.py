"""Lists a model's files on the Hugging Face hub, chooses among them, and downloads them with resume."""

import fnmatch
import hashlib
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import httpx
from huggingface_hub import HfApi, RepoFile, get_token, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError

from fluksio.local_model.catalog import HubModel
from fluksio.local_model.errors import CannotFetch, LocalModelError, NotOnHub

_PREFERRED = ("Q4_K_M", "Q5_K_M", "Q4_0", "Q6_K", "Q8_0")
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)", re.IGNORECASE)
_ANSWER_SECONDS = 10
_TRIES = 5
_BACKOFF_SECONDS = 2


@dataclass(frozen=True)
class HubFile:
    name: str
    size: int
    url: str
    sha256: str | None = None


def files_of(repo: str) -> list[HubFile]:
    api = HfApi()
    try:
        revision = api.model_info(repo, timeout=_ANSWER_SECONDS).sha
        entries = list(api.list_repo_tree(repo, revision=revision, recursive=True))
    except HfHubHTTPError as error:
        raise _refusal(repo, error.response.status_code) from error
    except Exception as error:  # The hub's client lets the errors of its HTTP library through.
        raise CannotFetch("The model hub cannot be reached, so no model can be downloaded.") from error
    return [
        HubFile(
            name=entry.path,
            size=entry.size,
            url=hf_hub_url(repo, entry.path, revision=revision),
            sha256=entry.lfs.sha256 if entry.lfs else None,
        )
        for entry in entries
        if isinstance(entry, RepoFile)
    ]


def _refusal(name: str, status: int) -> LocalModelError:
    kind = NotOnHub if status in (401, 403, 404) else LocalModelError
    return kind(f"The model hub did not give {name} (HTTP {status}).")


def choose(listing: Iterable[HubFile], model: HubModel) -> list[HubFile]:
    """Returns the parts of one GGUF that matches the pattern: a preferred quantization, or the smallest."""
    variants: dict[str, list[HubFile]] = {}
    for file in sorted(listing, key=lambda file: file.name):
        # An mmproj file is the image half of a model, and cannot chat.
        if file.name.lower().endswith(".gguf") and "mmproj" not in file.name.lower():
            variants.setdefault(_PART.sub("", file.name), []).append(file)
    if not variants:
        raise NotOnHub(f"{model.repo} has no GGUF file. Name a model that has, often NAME-GGUF.")
    matching = [name for name in variants if fnmatch.fnmatchcase(name.lower(), f"*{model.pattern.lower()}*")]
    if not matching:
        offered = ", ".join(list(variants)[:12])
        raise LocalModelError(f"No file of {model.repo} matches {model.pattern!r}. It has: {offered}.")
    best = min(matching, key=lambda name: (_rank(name), sum(file.size for file in variants[name])))
    return variants[best]


def _rank(name: str) -> int:
    return next((rank for rank, kind in enumerate(_PREFERRED) if kind in name.upper()), len(_PREFERRED))


def download(file: HubFile, folder: Path, on_progress: Callable[[str, int], None]) -> Path:
    """Resumes a partial file. The hub's own client starts again from zero after a restart."""
    target = folder / re.sub(r"[^\w.-]", "_", PurePosixPath(file.name).name)
    if not (target.is_file() and target.stat().st_size == file.size):
        # The checksum in the name keeps the parts of two revisions apart.
        partial = target.with_name(f"{target.name}.{(file.sha256 or '')[:12]}.part")
        _download_rest(file, partial, on_progress)
        _verify(file, partial)
        partial.replace(target)
    on_progress(file.name, file.size)
    return target


def _download_rest(file: HubFile, partial: Path, on_progress: Callable[[str, int], None]) -> None:
    partial.touch()
    furthest, failures = partial.stat().st_size, 0
    while partial.stat().st_size < file.size:
        if failures == _TRIES:
            raise LocalModelError(f"The download of {file.name} broke off. The next start goes on with it.")
        time.sleep(failures * _BACKOFF_SECONDS)
        _append(file, partial, on_progress)
        reached = partial.stat().st_size
        furthest, failures = max(furthest, reached), 0 if reached > furthest else failures + 1


def _append(file: HubFile, partial: Path, on_progress: Callable[[str, int], None]) -> None:
    """Appends as much as one request delivers. If the connection breaks, the caller tries again."""
    start = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"}
    if token := get_token():  # httpx drops this header when the hub redirects to another host.
        headers["Authorization"] = f"Bearer {token}"
    if start:
        headers["Range"] = f"bytes={start}-"
    timeout = httpx.Timeout(60, connect=_ANSWER_SECONDS)
    try:
        with httpx.stream("GET", file.url, headers=headers, follow_redirects=True, timeout=timeout) as reply:
            if reply.is_server_error or reply.status_code in (408, 429):
                return
            if not reply.is_success:
                raise _refusal(file.name, reply.status_code)
            with partial.open("ab" if reply.status_code == 206 else "wb", buffering=0) as out:
                for chunk in reply.iter_bytes():
                    out.write(chunk)
                    on_progress(file.name, out.tell())
                    if out.tell() > file.size:
                        return
    except httpx.RequestError:
        return


def _verify(file: HubFile, partial: Path) -> None:
    with partial.open("rb") as data:
        digest = hashlib.file_digest(data, "sha256").hexdigest()
    if partial.stat().st_size != file.size or file.sha256 not in (None, digest):
        partial.unlink()
        raise LocalModelError(f"{file.name} arrived damaged and was removed. The next start fetches it anew.")

"""Which models to try, and where their files are kept."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from fluksio.local_model.errors import LocalModelError

DEFAULT_REPO = "HuggingFaceTB/SmolLM3-3B"
SMALL_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
EARLIER_DEFAULT_REPO = "Qwen/Qwen3-1.7B-GGUF"
# For each model that can be the default, the GGUF repository of its authors or of llama.cpp's.
GGUF_REPOS = {
    "HuggingFaceTB/SmolLM3-3B": "ggml-org/SmolLM3-3B-GGUF",
    "ibm-granite/granite-3.3-2b-instruct": "ibm-granite/granite-3.3-2b-instruct-GGUF",
}
_NAMED_CONTEXT_TOKENS = 16_384

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<pattern>[^:]+))?", re.ASCII)


@dataclass(frozen=True)
class HubModel:
    repo: str
    pattern: str = ""

    @property
    def name(self) -> str:
        return re.sub(r"[-_.]gguf$", "", self.repo.partition("/")[2], flags=re.IGNORECASE)

    @property
    def is_small(self) -> bool:
        return self.repo.casefold() == SMALL_REPO.casefold()

    @property
    def gguf_repo(self) -> str | None:
        return GGUF_REPOS.get(self.repo)

    @property
    def context_tokens(self) -> int:
        if self.is_small:
            return 4_096
        return 8_192 if self.gguf_repo else _NAMED_CONTEXT_TOKENS


@dataclass(frozen=True)
class FileModel:
    path: Path
    is_small = False
    context_tokens = _NAMED_CONTEXT_TOKENS

    @property
    def name(self) -> str:
        return self.path.stem


LocalModel = HubModel | FileModel


def candidates(setting: str, store: "Store") -> list[LocalModel]:
    """Returns the models to try, in order. A model named in AI_LOCAL_MODEL has no fallback."""
    setting = setting.strip()
    if not setting:
        earlier = HubModel(EARLIER_DEFAULT_REPO)  # Keep using an earlier release's default if it is on disk.
        return [earlier if store.weights(earlier) else HubModel(DEFAULT_REPO), HubModel(SMALL_REPO)]
    path = os.path.expanduser(setting)  # noqa: PTH111  # Path's methods raise on some strings.
    if os.path.isfile(path):  # noqa: PTH113
        return [_file_model(Path(path))]
    named = _HUB_NAME.fullmatch(setting)
    if named and not named["repo"].endswith(".gguf"):
        return [HubModel(named["repo"], named["pattern"] or "")]
    raise LocalModelError(
        f"AI_LOCAL_MODEL is {setting!r}, which is neither a file nor a hub model. "
        f"Give the path of a .gguf file, or a name like {DEFAULT_REPO}."
    )


def _file_model(path: Path) -> FileModel:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise LocalModelError(f"AI_LOCAL_MODEL names {path}, which is not a GGUF file.")
    return FileModel(path.resolve())


@dataclass(frozen=True)
class Store:
    """The folder of downloads. A model counts as present once its marker file `complete` is written."""

    root: Path

    @property
    def log(self) -> Path:
        return self.root / "llama-server.log"

    @property
    def lock(self) -> Path:
        return self.root / "lock"

    def remove_earlier_runtime(self) -> None:
        """An earlier release kept a gigabyte of llama.cpp here."""
        for name in ("runtime", "cache"):
            shutil.rmtree(self.root / name, ignore_errors=True)

    def folder(self, model: HubModel) -> Path:
        variant = f"--{hashlib.sha256(model.pattern.encode()).hexdigest()[:8]}" if model.pattern else ""
        return self.root / "models" / (model.repo.replace("/", "--") + variant)

    def weights(self, model: LocalModel) -> Path | None:
        if isinstance(model, FileModel):
            return model.path
        try:
            path = self.folder(model) / (self.folder(model) / "complete").read_text(encoding="utf-8")
        except FileNotFoundError:
            return None
        return path if path.is_file() else None

    def mark_weights(self, model: HubModel, weights: Path) -> None:
        (self.folder(model) / "complete").write_text(weights.name, encoding="utf-8")

"""What the requests of all protocols share: the address, the key, ids of calls, and refused fields."""

import base64
import functools
import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise

import httpx

from ai.core.parts import CallPart, OpaquePart, Part, blobs_in
from ai.core.text import to_json_bytes
from ai.providers.interface import PDFS, PICTURES, THESE_FILES, Endpoint, Json, PromptMessage, ProviderError

_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_PATHS = re.compile(rb"/(chat/completions|responses|messages)$")
_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "text/event-stream, application/json",
    "Accept-Encoding": "identity",  # A compressor would hold pieces back.
    "User-Agent": "fluksio-assistant",
}
_FIELD_IS_WANTED = re.compile(r"missing|must be passed|is required")
_NOT_TAKEN = re.compile(
    r"support|unknown variant|not (a )?multi-?modal|not enabled|must be a string|invalid value"
)
_ABOUT = {
    PICTURES: re.compile(r"image|vision|multi-?modal|content\W.{0,30}string"),
    PDFS: re.compile(r"pdf|\bfile|_file|document|content\W.{0,30}string"),
}


def http_request(endpoint: Endpoint, path: str, body: Json | None) -> httpx.Request:
    """A POST of the body, or else a GET."""
    url = url_of(endpoint.api_base, path)
    headers = _HEADERS | _credentials(url, endpoint)
    if endpoint.protocol == "messages":
        headers["anthropic-version"] = "2023-06-01"
    if url.userinfo:  # httpx logs the address.
        url = url.copy_with(userinfo=b"")
    return httpx.Request(
        "POST" if body else "GET", url, headers=headers, content=to_json_bytes(body) if body else None
    )


@functools.lru_cache(maxsize=64)
def url_of(api_base: str, path: str) -> httpx.URL:
    try:
        url = httpx.URL(api_base.strip())
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            base, mark, query = url.raw_path.partition(b"?")
            whole = _PATHS.sub(b"", base.rstrip(b"/")) + path.encode()
            return url.copy_with(raw_path=whole + mark + query, fragment=None)
    except (httpx.InvalidURL, ValueError):
        pass
    raise ProviderError(
        "The provider has an address that is not valid.",
        remedy="Give one like https://api.openai.com/v1.",
        kind="bad_request",
    )


def is_azure(url: httpx.URL) -> bool:
    return url.host.endswith(_AZURE_HOSTS) or b"api-version=" in url.query


def _credentials(url: httpx.URL, endpoint: Endpoint) -> dict[str, str]:
    key = endpoint.api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ProviderError(
            "The provider has a key with a line break or another character that no key holds. "
            "An administrator must enter it again.",
            kind="auth",
        )
    if key and endpoint.protocol == "messages":  # Gateways differ in which of the two they read.
        return {"x-api-key": key} | (
            {} if url.host.endswith("anthropic.com") else {"Authorization": f"Bearer {key}"}
        )
    if key:
        return {"Authorization": f"Bearer {key}"} | ({"api-key": key} if is_azure(url) else {})
    if url.userinfo:
        return {
            "Authorization": "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        }
    return {}


class CallIds:
    """Providers refuse odd and repeated ids in the history, even those that their own model wrote."""

    def __init__(self, acceptable: str = ".+") -> None:
        self.sent_as: dict[str, str] = {}  # By our own id.
        self._acceptable, self._used = re.compile(acceptable, re.DOTALL), set[str]()

    def choose(self, call: CallPart, parts: Sequence[Part]) -> str:
        opaque = (part.data for part in parts if isinstance(part, OpaquePart) and part.call_id == call.id)
        id: str = next(opaque, {}).get("id", "")
        if id in self._used or not self._acceptable.fullmatch(id):
            # Nine letters and digits are the one form of id that all providers accept.
            id = hashlib.sha256(call.id.encode()).hexdigest()[:9]
        self._used.add(id)
        self.sent_as[call.id] = id
        return id


def acceptable_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:64]) or "unknown"


def echo_of(parts: Sequence[Part]) -> Json:
    """What the provider wants back with the whole message."""
    return next((part.data for part in parts if isinstance(part, OpaquePart) and not part.call_id), {})


def split_as_written(text: str, places: Iterable[Json]) -> list[str]:
    """The model's texts, which are stored as one. If that was changed, the first place gets all of it."""
    lengths = [place.get("length", 0) for place in places]
    if not lengths or sum(lengths) != len(text):
        return [text, *[""] * (len(lengths) - 1)]
    return [text[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def unless_refused(optional: Json, refused: Collection[str]) -> Json:
    return {name: value for name, value in optional.items() if value is not None and name not in refused}


def named_field(clues: str, words: Mapping[str, str]) -> str | None:
    """The optional field that an error names first. `words` has a pattern for each that was sent."""
    named = [(found.start(), name) for name, word in words.items() if (found := re.search(word, clues))]
    return min(named)[1] if named and not _FIELD_IS_WANTED.search(clues) else None


def refused_files(messages: Iterable[PromptMessage], clues: str) -> str | None:
    """One damaged file must not teach us that the model takes none."""
    sent = {PICTURES if blob.is_picture else PDFS for _, parts in messages for blob in blobs_in(parts)}
    kind = next((kind for kind, about in _ABOUT.items() if kind in sent and about.search(clues)), None)
    return kind and (kind if _NOT_TAKEN.search(clues) and "format" not in clues else THESE_FILES)

"""Who is at the MCP door: the user whose token a client sends."""

from dataclasses import dataclass

from django.http import HttpRequest
from django.urls import reverse

from ai.core.errors import NotAllowed, NotSignedIn
from ai.models import Token, credentials, db, prepared
from ai.web.origin import is_own_origin


@dataclass(frozen=True)
class Client:
    request: HttpRequest
    user: credentials.User
    name: str  # The token's name. Nothing else tells a user's clients apart.

    def link_to(self, thread_id: str) -> str:
        return self.request.build_absolute_uri(f"{reverse('ai:chat')}?thread={thread_id}")


async def sign_in(request: HttpRequest) -> Client:
    request.get_host()  # Refuses a name that is not the site's, as a rebound one would be.
    if "Origin" in request.headers and not is_own_origin(request.headers, secure=request.is_secure()):
        raise NotAllowed("Pages of other sites may not use this address.")
    try:
        credential = credentials.credential(request.headers.get("Authorization"), session_key=None)
    except NotSignedIn:
        raise NotSignedIn("Send an API token in the header 'Authorization: Bearer TOKEN'.") from None
    client = await db.read(_client, request, credential)
    request.user = client.user
    return client


def _client(request: HttpRequest, credential: credentials.Credential) -> Client:
    assert isinstance(credential, credentials.TokenCredential)
    user = credentials.chatting_user(credential)
    token = prepared.first(Token, digest=credential.digest)
    return Client(request, user, (token.name or str(token)) if token else "")

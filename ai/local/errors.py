"""Why the embedded model cannot run, in a sentence for the person who started the site."""

from ai.errors import AssistantError


class LocalModelError(AssistantError):
    code = "local_model"


class CannotFetch(LocalModelError):
    """Nothing can be downloaded here, so asking for another model would only fail again."""

"""Why the embedded model cannot run, in a sentence for the person who started the site."""


class LocalModelError(Exception):
    pass


class CannotFetch(LocalModelError):
    """Nothing can be downloaded here, so asking for another model would only fail again."""


class NotOnHub(LocalModelError):
    """The hub lacks this or withholds it, so another repository may serve where waiting would not."""


class Unconvertible(LocalModelError):
    """The converter cannot take this model. The message is a clause, such as "it has no chat template"."""

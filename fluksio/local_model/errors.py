"""The embedded model's errors. Their messages are shown to the person who started the site."""


class LocalModelError(Exception):
    pass


class CannotFetch(LocalModelError):
    """Nothing can be downloaded here, so asking for another model would only fail again."""


class NotOnHub(LocalModelError):
    """The hub lacks the file or denies access. A retry will not help, but another repository may."""


class Unconvertible(LocalModelError):
    """The converter cannot take this model. The message is a clause, such as "it has no chat template"."""

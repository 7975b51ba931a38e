"""How a server failed, in our own words."""

from ai.core.text import clean

_LONGEST_QUOTE = 2000


class ServerFailure(Exception):
    """`what` completes "The server…". `said` is the server's own text, if it gave any."""

    def __init__(self, what: str, said: str = "", *, is_refusal: bool = False) -> None:
        super().__init__(what)
        self.what, self.said = what, clean(said[:_LONGEST_QUOTE]).strip()
        self.is_refusal = is_refusal  # It is known that the server did nothing.

    def of(self, server: str) -> str:
        return f"The server “{server}” {self.what}."

    def in_full(self, server: str) -> str:
        return f"{self.of(server)} It said: “{self.said}”" if self.said else self.of(server)


def too_slow(seconds: float) -> ServerFailure:
    return ServerFailure(f"did not answer within {round(seconds, 1):g} seconds")

"""How much of a thread's prompts a real provider takes from its cache, by the provider's own count.

It needs a model, so `make bench` leaves it out. See `python -m benchmarks.caching --help`.
"""

import argparse
import os
import tempfile

from tests.support import Server, of

QUESTIONS = [
    f"Run shipping-price for {kilos} kg to {country}."
    for kilos, country in enumerate(["FR", "US", "DE", "NL", "AU", "BE", "JP", "IT", "ES", "PL"], start=1)
]


def measure(provider: dict[str, object], turns: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Server(folder, AI_IDLE_TIMEOUT="600") as site:
        person = site.new_user(superuser=True)
        site.shell(f"from ai.models import Provider; Provider(name='Measured', **{provider!r}).save()")
        thread, usages = person.thread(), []
        for number, question in enumerate(QUESTIONS[:turns], start=1):
            # What the user has open changes halfway, since that must not cost the cache either.
            events = person.ask(question, thread, context=f"Page {1 + (number > 5)} of the list of flows")
            done, calls = events[-1], len(of("tool_result", events))
            print(f"Turn {number}: {done['status']}, {calls} calls, {done['usage']}", flush=True)
            usages.append(done["usage"])
    if later := usages[1:]:
        cached, sent = (
            sum(each.get(name, 0) for each in later) for name in ("cached_tokens", "prompt_tokens")
        )
        print(f"After the first turn, {cached:,} of {sent:,} prompt tokens were cached: {cached / sent:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Asks ten questions in one thread. The key is $API_KEY.")
    parser.add_argument("api_base")
    parser.add_argument("model")
    parser.add_argument("--protocol", choices=["chat", "responses", "messages"], default="chat")
    parser.add_argument("--tool-calling", choices=["native", "constrained"], default="native")
    parser.add_argument("--turns", type=int, default=len(QUESTIONS))
    given = vars(parser.parse_args())
    turns = given.pop("turns")
    measure({**given, "api_key": os.environ.get("API_KEY", ""), "temperature": 0}, turns)


if __name__ == "__main__":
    main()

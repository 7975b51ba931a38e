"""Finds tools by a few words, in memory. It weighs what a tool acts on, and what it does to that."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from ai.tools.vocabulary import ACTIONS, FILLERS, MANY, TWO_WORD_VERBS, alike

_MOST_WORDS = 30
# How much a word counts in each part of a topic.
_IN_THING, _IN_PARENT, _IN_PLACE, _IN_TEXT, _IN_ARGUMENTS = 3.0, 2.5, 1.5, 0.8, 0.5
# By what the query asks for, how well each kind of tool serves it. Other kinds get `_ASTRAY`.
_SERVES = {
    "": {"list": 1.0, "read": 0.9, "": 0.9, "change": 0.85, "create": 0.85, "delete": 0.6},
    "list": {"list": 1.0, "read": 0.85, "": 0.7},
    "read": {"read": 1.0, "list": 0.9, "": 0.7},
    "create": {"create": 1.0, "": 0.9, "change": 0.7},
    "change": {"change": 1.0, "": 0.9, "replace": 0.75, "create": 0.7},
    "delete": {"delete": 1.0, "": 0.9, "change": 0.6},
}
_ASTRAY = 0.45


class Topic(NamedTuple):
    thing: str  # What the tool acts on, such as "ip-addresses".
    text: str
    arguments: Collection[str]
    action: str  # "list", "read", "create", "change", "replace", "delete", or "" for anything else.
    place: str = ""  # Where that thing belongs, such as the rest of its path.
    parent: str = ""  # The thing that it is a part of, such as "prefixes" for their "available-ips".
    is_bulk: bool = False


class Index:
    def __init__(self, topics: Mapping[str, Topic]) -> None:
        self._topics = topics
        self._things = {name: frozenset(terms(topic.thing)) for name, topic in topics.items()}
        self._weights: dict[str, dict[str, float]] = defaultdict(dict)  # By term, and then by tool.
        self._spelt_out: dict[str, set[tuple[str, ...]]] = defaultdict(set)  # By initials or joined form.
        for name, topic in topics.items():
            self._add(name, topic)
        self._nouns = {term for thing in self._things.values() for term in thing}
        self._alike = {_stem(word): set(map(_stem, others)) & self._nouns for word, others in alike().items()}

    def _add(self, name: str, topic: Topic) -> None:
        parts = (
            (_IN_ARGUMENTS, {term for argument in topic.arguments for term in terms(argument)}),
            (_IN_TEXT, terms(topic.text[:1000])),
            (_IN_PLACE, terms(topic.place)),
            (_IN_PARENT, terms(topic.parent)),
            (_IN_THING, terms(topic.thing)),
        )
        for weight, found in parts:
            for term in found:
                self._weights[term][name] = weight
        if len(thing := terms(topic.thing)) > 1:
            self._spelt_out["".join(term[0] for term in thing)].add(thing)
            self._spelt_out["".join(thing)].add(thing)

    def search(self, query: str) -> list[str]:
        """The names of all tools that match at all, the best first."""
        for phrase, verb in TWO_WORD_VERBS.items():
            query = re.sub(rf"(?i)\b{phrase}\b", verb, query)
        words = _words(query)[:_MOST_WORDS]
        verb = next((word for word in words if word in ACTIONS), "")
        serves, wants_many = _SERVES[ACTIONS.get(verb, "")], bool(MANY & set(words))
        scores = self._scores([word for word in words if word not in FILLERS], verb)
        for name in scores:
            topic = self._topics[name]
            scores[name] *= serves.get(topic.action, _ASTRAY)
            if topic.is_bulk:
                scores[name] *= 1.05 if wants_many else 0.75
        # Each further tool for the same thing counts less, so that the first ten cover several readings.
        seen: Counter[tuple[str, str]] = Counter()
        for name in sorted(scores, key=scores.__getitem__, reverse=True):
            thing = self._topics[name].place, self._topics[name].thing
            scores[name] *= 0.8 ** seen[thing]
            seen[thing] += 1
        return sorted(scores, key=scores.__getitem__, reverse=True)

    def _scores(self, words: list[str], verb: str) -> dict[str, float]:
        scores: dict[str, float] = defaultdict(float)
        asked: dict[str, float] = {}
        emphasis = 1.0
        for word in words:
            readings = {term: sure - asked.get(term, 0) for term, sure in self._readings(word).items()}
            readings = {term: sure for term, sure in readings.items() if sure > 0}
            for term, sure in readings.items():
                asked[term] = asked.get(term, 0) + sure
                share = sure * emphasis * (0.5 if word == verb else 1) * self._rarity(term)
                for name, weight in self._weights[term].items():
                    scores[name] += weight * share
            if word != verb and readings.keys() & self._nouns:
                emphasis *= 0.85  # "The devices at a site" asks for devices.
        for name in scores:  # "Device" is meant as devices rather than as device bay templates.
            thing = self._things[name]
            scores[name] *= 0.35 + (len(thing & asked.keys()) / len(thing)) ** 2 if thing else 0.35
        return scores

    def _readings(self, word: str) -> dict[str, float]:
        """The terms that a word may stand for, each with how sure that is."""
        term = _stem(word)
        readings = dict.fromkeys(self._alike.get(term, ()), 0.35 if term in self._nouns else 0.8)
        if term not in self._nouns:
            readings |= {each: 0.7 for thing in self._spelt_out.get(term, ()) for each in thing}
        if not (readings or term in self._nouns) and len(term) > 3:  # Such as "config" for "configuration".
            readings = {each: 0.6 for each in self._nouns if len(each) > 3 and _begin_alike(each, term)}
        return readings | ({term: 1.0} if term in self._weights else {})

    def _rarity(self, term: str) -> float:
        tools = sum(self._weights[term].values()) / _IN_THING
        return math.log(2 + len(self._topics) / (1 + tools))


def best_arguments(query: str, arguments: Iterable[tuple[str, str]]) -> list[str]:
    """Of arguments with their descriptions, those that share a word with the query, the best first."""
    asked = set(terms(query)[:_MOST_WORDS])
    scores = {}
    for name, description in arguments:
        own = set(terms(name))
        score = (
            2 * len(own & asked) + len(own & asked) / (len(own) or 1) + bool(asked & set(terms(description)))
        )
        if score:
            scores[name] = score
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _begin_alike(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text).lower())


@lru_cache(maxsize=20_000)
def terms(text: str) -> tuple[str, ...]:
    return tuple(_stem(word) for word in _words(text) if word not in FILLERS)


def _stem(word: str) -> str:
    """Crude, but it brings the usual English endings of one word together."""
    word = re.sub(r"(?<=..)ies$|(?<=..)ied$", "y", word)
    word = re.sub(r"(?<=.[^su])s$", "", word)
    return re.sub(r"(?<=\w{3})(ing|ed|e)$", "", word)

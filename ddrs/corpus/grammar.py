"""The demo's synthetic English-German text: a small grammar with agreement and word order.

An English sentence has several right translations, which is what reference selection is for. The
time may come first or after the verb, "because" is "weil" (verb last) or "denn" (verb second), and
some words have synonyms. In the `free-order` grammar every sentence has such a choice, since its
subject, its time or its object may come first.
"""

import random
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

NOMINATIVE, ACCUSATIVE, DATIVE = range(3)
# Endings by gender (p is the plural), then by case.
DEFINITE = {"m": "er en em", "f": "ie ie er", "n": "as as em", "p": "ie ie en"}
POSSESSIVE = {"m": "- en em", "f": "e e er", "n": "- - em", "p": "e e en"}
ADJECTIVE_AFTER_DEFINITE = {"m": "e en en", "f": "e e en", "n": "e e en", "p": "en en en"}
ADJECTIVE_AFTER_POSSESSIVE = {"m": "er en en", "f": "e e en", "n": "es es en", "p": "en en en"}
DETERMINERS = {"the": "d", "a": "ein", "my": "mein", "our": "unser"}

# English singular and plural, gender, German singular and plural.
PEOPLE = [
    "man men m Mann Männer",
    "woman women f Frau Frauen",
    "child children n Kind Kinder",
    "teacher teachers m Lehrer Lehrer",
    "sister sisters f Schwester Schwestern",
    "friend friends m Freund Freunde",
    "girl girls n Mädchen Mädchen",
]
THINGS = [
    "book books n Buch Bücher",
    "table tables m Tisch Tische",
    "lamp lamps f Lampe Lampen",
    "picture pictures n Bild Bilder",
    "key keys m Schlüssel Schlüssel",
    "bag bags f Tasche Taschen",
    "chair chairs m Stuhl Stühle",
    "bicycle bicycles n Fahrrad Fahrräder",
]
ADJECTIVES = {"small": "klein", "big": "groß", "new": "neu", "good": "gut", "quiet": "ruhig"}
# A verb's German forms are those of ich; er and sie; wir, the plural and the infinitive.
ICH, ER, WIR = range(3)
PRONOUNS = {"I": ("ich", ICH), "he": ("er", ER), "she": ("sie", ER), "we": ("wir", WIR)}
TRANSITIVE = {
    "buy": ["kaufe kauft kaufen"],
    "see": ["sehe sieht sehen"],
    "sell": ["verkaufe verkauft verkaufen"],
    "find": ["finde findet finden"],
    "take": ["nehme nimmt nehmen"],
    "need": ["brauche braucht brauchen", "benötige benötigt benötigen"],
    "get": ["bekomme bekommt bekommen", "erhalte erhält erhalten"],
}
INTRANSITIVE = {
    "work": ["arbeite arbeitet arbeiten"],
    "sing": ["singe singt singen"],
    "leave": ["gehe geht gehen"],
    "speak": ["spreche spricht sprechen", "rede redet reden"],
}
MODALS = {"must": "muss muss müssen", "can": "kann kann können", "should": "soll soll sollen"}
TIMES = {
    "today": ["heute"],
    "tomorrow": ["morgen"],
    "now": ["jetzt"],
    "on Monday": ["am Montag"],
    "in the evening": ["am Abend", "abends"],
}


@dataclass(frozen=True)
class Clause:
    english: str
    subject: str
    verbs: list[tuple[str, str]]  # the finite verb, and the infinitive if that is a modal
    times: list[str]
    rest: str

    def verb_second(self, may_front: bool) -> Iterator[str]:
        for (finite, infinitive), time in product(self.verbs, self.times):
            yield _join(self.subject, finite, time, self.rest, infinitive)
            if time and may_front:
                yield _join(time, finite, self.subject, self.rest, infinitive)

    def object_first(self) -> Iterator[str]:
        for (finite, infinitive), time in product(self.verbs if self.rest else [], self.times):
            yield _join(self.rest, finite, self.subject, time, infinitive)

    def verb_last(self) -> Iterator[str]:
        for (finite, infinitive), time in product(self.verbs, self.times):
            yield _join(self.subject, time, self.rest, infinitive, finite)


def generate(part: str, count: int, grammar: str = "plain") -> Iterator[tuple[str, ...]]:
    """Generate `count` different sentences with one translation each. No two parts share one."""
    rng = random.Random(part)
    seen: set[str] = set()
    while len(seen) < count:
        english, translations = sentence(rng) if grammar == "plain" else free_order_sentence(rng)
        owner = {0: "valid", 1: "test"}.get(zlib.crc32(english.encode()) % 10, "train")
        if owner == part and english not in seen:
            seen.add(english)
            first, scored = rng.choice(translations), grammar != "plain" and part != "train"
            yield english, first, *(x for x in translations if scored and x != first)


def sentence(rng: random.Random) -> tuple[str, list[str]]:
    """An English sentence, and all its translations."""
    main = _clause(rng, short=False)
    english, german = main.english, list(main.verb_second(may_front=True))
    if rng.random() < 0.25:
        reason = _clause(rng, short=True)
        endings = [f"weil {clause}" for clause in reason.verb_last()]
        endings += [f"denn {clause}" for clause in reason.verb_second(may_front=False)]
        english = f"{english} because {reason.english}"
        german = [f"{start}, {ending}" for start, ending in product(german, endings)]
    return _finish(english), [_finish(text) for text in german]


def free_order_sentence(rng: random.Random) -> tuple[str, list[str]]:
    while not (clause := _clause(rng, short=False)).times[0]:
        pass
    german = [*clause.verb_second(may_front=True), *clause.object_first()]
    return _finish(clause.english), [_finish(text) for text in german]


def _clause(rng: random.Random, short: bool) -> Clause:
    if short or rng.random() < 0.4:
        who = rng.choice(list(PRONOUNS))
        subject, person = PRONOUNS[who]
    else:
        who, subject, person = _noun_phrase(rng, PEOPLE, NOMINATIVE)

    what = rest = ""
    verb, synonyms = rng.choice([*TRANSITIVE.items(), *INTRANSITIVE.items()])
    if verb in TRANSITIVE:
        what, rest, _ = _noun_phrase(rng, THINGS, ACCUSATIVE)
    elif not short and rng.random() < 0.7:
        what, rest, _ = _noun_phrase(rng, PEOPLE, DATIVE)
        what, rest = f"with {what}", f"mit {rest}"

    if rng.random() < 0.5:
        modal = rng.choice(list(MODALS))
        verb = f"{modal} {verb}"
        verbs = [(MODALS[modal].split()[person], forms.split()[WIR]) for forms in synonyms]
    else:
        verb += "s" if person == ER else ""
        verbs = [(forms.split()[person], "") for forms in synonyms]
    when = rng.choice(list(TIMES)) if not short and rng.random() < 0.85 else ""
    return Clause(_join(who, verb, what, when), subject, verbs, TIMES.get(when, [""]), rest)


def _noun_phrase(rng: random.Random, nouns: list[str], case: int) -> tuple[str, str, int]:
    """A phrase in English and in German, and the verb form that it takes."""
    english, english_plural, gender, noun, plural = rng.choice(nouns).split()
    determiner = rng.choice(list(DETERMINERS))
    if determiner != "a" and rng.random() < 0.3:
        english, gender = english_plural, "p"
        noun = plural + ("n" if case == DATIVE and not plural.endswith("n") else "")

    def ending(table: dict[str, str]) -> str:
        return table[gender].split()[case].strip("-")

    definite = determiner == "the"
    article = DETERMINERS[determiner] + ending(DEFINITE if definite else POSSESSIVE)
    if rng.random() < 0.4:
        adjective, stem = rng.choice(list(ADJECTIVES.items()))
        stem += ending(ADJECTIVE_AFTER_DEFINITE if definite else ADJECTIVE_AFTER_POSSESSIVE)
        english, noun = f"{adjective} {english}", f"{stem} {noun}"
    return f"{determiner} {english}", f"{article} {noun}", WIR if gender == "p" else ER


def _join(*words: str) -> str:
    return " ".join(filter(None, words))


def _finish(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."

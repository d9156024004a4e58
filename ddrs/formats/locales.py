"""Which catalogues hold the wanted languages, and in which direction."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ddrs.errors import UserError
from ddrs.formats.unpack import Entry, listing
from ddrs.languages import (
    bare_locale,
    code_of,
    is_specific,
    locale_fits,
    same_language,
    script_of,
)

log = logging.getLogger(__name__)

Stated = tuple[str | None, str | None]  # a catalogue's source and target language, if known
MSGIDS = "en"  # their language, by gettext's convention


def order_alone(
    name: object, stated: Stated, wanted: Sequence[str | None], own: list[int]
) -> list[int]:
    """Which sides to read of a catalogue that the user named: `own`, or else the opposite ones.

    A language that it does not state is taken to be the wanted one.
    """
    for order in (own, [1 - i for i in own]):
        known = [(x, y) for i, y in zip(order, wanted, strict=True) if (x := stated[i]) and y]
        if all(locale_fits(x, y) for x, y in known) and (known or order is own):
            return order
    raise UserError(
        f"{name} translates {_direction(stated)}, which does not fit "
        f"{' and '.join(filter(None, wanted))}. Mend the languages, or the file's header."
    )


def _direction(stated: Stated) -> str:
    return f"from {stated[0]} " * bool(stated[0]) + f"into {stated[1] or 'an unknown language'}"


class Locales:
    """The catalogues of a folder or an archive. Each is read only if its languages are known."""

    def __init__(self, root: Entry, languages: tuple[str, str]) -> None:
        self._root, self._languages = root, languages
        self._read: set[Stated] = set()
        self._passed = Counter[Stated]()
        self._other_scripts: dict[str, set[str]] = {x: set() for x in languages}
        self._unknown: Entry | None = None

    def order(
        self, entry: Entry, source: str | None, target: str | None, is_gettext: bool
    ) -> list[int] | None:
        """The sides to read of the next catalogue, or None to pass it over."""
        parts = self._parts(entry)
        if is_gettext and parts[-2:-1] == ["LC_MESSAGES"] and (code := self._code(parts[-3])):
            target = code  # gettext goes by the folder, so a wrong header is never noticed
        target = target or next(filter(None, map(self._code, reversed(parts))), None)
        stated = source, target
        codes = [source or (MSGIDS if is_gettext else None), target]
        for order in ([0, 1], [1, 0]) if target else ():
            sides = [(x, y) for i, y in zip(order, self._languages, strict=True) if (x := codes[i])]
            if all(locale_fits(x, y) for x, y in sides):
                if not (others := [(x, y) for x, y in sides if script_of(x) != script_of(y)]):
                    self._read.add(stated)
                    return order
                for code, language in others:
                    self._other_scripts[language].add(code)
        self._passed[stated] += 1
        self._unknown = self._unknown or (None if target else entry)
        return None

    def are_like_one_file(self) -> bool:
        """Whether all were passed over, and state the same languages."""
        return not self._read and len(self._passed) == 1

    def left_out(self) -> Counter[str]:
        """Count the catalogues that were passed over, or raise if the choice is in doubt."""
        read = {x for stated in self._read for x in stated if x}
        for language, others in self._other_scripts.items():
            own = {x for x in read if same_language(bare_locale(x), language)}
            if others and not is_specific(language) and all(map(is_specific, own)):
                scripts = sorted({f"{language}-{script_of(x)}" for x in own | others})
                raise UserError(
                    f"{self._root} has {language} as {listing(sorted(own | others))}. "
                    f"Give the language with its script: {' or '.join(scripts)}."
                )
        if self._passed and not self._read:
            raise UserError(
                f"{self._root}: no catalogue is for {' and '.join(self._languages)}. They "
                f"translate {listing(sorted(map(_direction, self._passed)), 6)}. If their msgids "
                "are not English, set `include` to the catalogues of one language."
            )
        if self._unknown:
            log.warning("%s is left out: state its language in its header", self._unknown)
        counts = Counter[str]()
        for (_, target), number in self._passed.items():
            counts[f"catalogues of {'other' if target else 'unknown'} languages"] += number
        return counts

    def _parts(self, entry: Entry) -> list[str]:
        """The folders of a catalogue, from just above the root, and its name without the suffix."""
        root = self._root.path
        if entry.member:
            path = Path(entry.member)
        else:
            path = Path(*root.absolute().parts[-2:], entry.path.relative_to(root))
        return ["", *path.parts[:-1], re.sub(r"\.\w+(\.(gz|bz2|xz))?$", "", path.name)]

    def _code(self, part: str) -> str | None:
        """The locale that a name is or ends in: de, pt_BR, sr@latin, de_DE.UTF-8 or shop.de."""
        for code in (part, part.rpartition(".")[2]):
            if code_of(bare_locale(code), self._languages):
                return code if re.match("[a-z]{2,3}(?![a-z])", code) else None
        return None

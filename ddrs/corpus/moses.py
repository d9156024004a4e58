"""Moses tokens, and the way back to raw text."""

import re
import unicodedata

from sacremoses import MosesDetokenizer, MosesTokenizer

CURLY = "\N{RIGHT SINGLE QUOTATION MARK}"
# The languages whose straight apostrophes Moses can put back.
HAVE_APOSTROPHE_RULES = ("en", "fr", "it")
MARKED = re.compile(f" ?@([-'{CURLY}])@ ?")


class Moses:
    """A hyphen inside a word becomes the token `@-@`. No token holds white space of any kind.

    An apostrophe that Moses would leave between spaces is marked in the same way.
    """

    def __init__(self, language: str) -> None:
        self.language = language
        rules = re.split("[-_]", language.lower())[0]  # en-GB has those of en
        self._tokeniser, self._detokeniser = MosesTokenizer(rules), MosesDetokenizer(rules)
        apostrophes = CURLY if rules in HAVE_APOSTROPHE_RULES else f"'{CURLY}"
        self._inner_apostrophe = re.compile(rf"(?<=\w)([{apostrophes}])(?=\w)")

    def tokenise(self, line: str) -> list[str]:
        words = []
        # Composed, or a combining accent would be split from its letter.
        for i, part in enumerate(self._inner_apostrophe.split(unicodedata.normalize("NFC", line))):
            if i % 2:
                words.append(f"@{part}@")
            else:
                words += self._tokeniser.tokenize(part, aggressive_dash_splits=True, escape=False)
        return words

    def detokenise(self, words: list[str]) -> str:
        joined = MARKED.sub(r"\1", " ".join(words))
        return self._detokeniser.detokenize(joined.split(), unescape=False)

"""A pretrained model's own tokeniser, and the language codes that it expects."""

import re
from pathlib import Path
from typing import Any, Protocol

from ddrs.errors import UserError
from ddrs.languages import closeness, same_language

OPUS_FILES = "source.spm", "target.spm"
LANGUAGE_TOKEN = re.compile(r"__([a-z]{2,3})__|[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2}")


class Tokeniser(Protocol):
    def set_languages(self, source: str, target: str) -> list[str]:
        """Return the tokens that each translation must start with."""

    def encode(self, line: str) -> list[str]: ...

    def decode(self, tokens: list[str]) -> str: ...

    def save(self, folder: Path) -> None: ...


def quiet_transformers() -> None:
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()


def load_tokeniser(folder: Path, name: str) -> Tokeniser:
    files = {file.name for file in folder.iterdir()}
    if files >= set(OPUS_FILES) and "vocab.json" not in files:
        return OpusTokeniser(folder)
    if not files & {"tokenizer.json", "tokenizer_config.json", "spiece.model"}:
        raise UserError(
            f"{name} has no tokeniser: copy the original model's tokenizer_config.json and its "
            f"vocabulary files into it, or OPUS-MT's {' and '.join(OPUS_FILES)}"
        )
    return HuggingFaceTokeniser(folder, name)


class HuggingFaceTokeniser:
    def __init__(self, folder: Path, name: str) -> None:
        from transformers import AutoTokenizer

        quiet_transformers()
        self._name = name
        try:
            self._own: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except (ValueError, OSError, TypeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"the tokeniser of {name} does not load ({cause})") from None

    def set_languages(self, source: str, target: str) -> list[str]:
        if not hasattr(self._own, "src_lang"):
            return []
        tokens = [*self._own.get_added_vocab(), *getattr(self._own, "lang_token_to_id", [])]
        known = {x[1] or x[0]: x[0] for x in map(LANGUAGE_TOKEN.fullmatch, tokens) if x}
        self._own.src_lang = self._code(source, list(known))
        return [known[self._code(target, list(known))]]

    def _code(self, language: str, known: list[str]) -> str:
        """`de` finds NLLB's deu_Latn. `zh` does not choose between zho_Hans and zho_Hant."""
        if language in known:
            return language
        alike = [code for code in known if same_language(code, language)]
        found = [code for code in alike if closeness(code, language)] or alike
        if len(found) != 1:
            choice = " or ".join(found) or f"such as {', '.join(sorted(known)[:3])}"
            raise UserError(
                f"{self._name} has {len(found) or 'no'} codes for `{language}`: "
                f"set `languages: [SOURCE, TARGET]` beside `pretrained`, to its own ({choice})"
            )
        return found[0]

    def encode(self, line: str) -> list[str]:
        return self._own.convert_ids_to_tokens(self._own.encode(line))

    def decode(self, tokens: list[str]) -> str:
        ids = self._own.convert_tokens_to_ids(tokens)
        return self._own.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def save(self, folder: Path) -> None:
        self._own.save_pretrained(folder)


class OpusTokeniser:
    """For what ct2-opus-mt-converter writes, whose model adds the end of a sentence itself."""

    def __init__(self, folder: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        self._files = {name: (folder / name).read_bytes() for name in OPUS_FILES}
        self._source = SentencePieceProcessor(model_proto=self._files["source.spm"])

    def set_languages(self, source: str, target: str) -> list[str]:
        return []

    def encode(self, line: str) -> list[str]:
        """A multilingual model's prefix, such as >>deu<<, is one token."""
        code = re.match(r">>\w+<<", line)
        pieces = self._source.encode(line[code.end() if code else 0 :], out_type=str)
        return [code[0], *pieces] if code else pieces

    def decode(self, tokens: list[str]) -> str:
        """Not by the target's model, which may lack pieces of a vocabulary for both languages."""
        return "".join(tokens).replace("\N{LOWER ONE EIGHTH BLOCK}", " ")

    def save(self, folder: Path) -> None:
        for name, content in self._files.items():
            (folder / name).write_bytes(content)

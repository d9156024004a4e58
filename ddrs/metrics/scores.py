"""Corpus scores, each with the signature that says how it was computed."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from ddrs import spans
from ddrs.errors import UserError
from ddrs.languages import standard_code
from ddrs.metrics.needs import lacking_tokeniser, tokeniser

Lines = Sequence[str]
# Protected spans are only copied. They inflate a score if they are this share of a test set's
# characters; in news they are far less, so its scores compare with published ones.
NOTABLE_SPANS = 0.01


@dataclass(frozen=True)
class Score:
    value: float
    signature: str

    def fields(self, name: str) -> dict[str, float | str]:
        return {name: self.value, f"{name}_signature": self.signature}


def comparable(lines: Lines) -> list[str]:
    """Compose the lines (NFC), since some formats are read so and others are not."""
    return [unicodedata.normalize("NFC", line) for line in lines]


@dataclass(frozen=True)
class Scope:
    """What a table scores of each line: all of it, or what is left without protected spans."""

    without_spans: bool = False
    protect: tuple[str, ...] = ()  # the user's own patterns

    @classmethod
    def of(cls, reference: Lines, without_spans: bool | None, protect: Sequence[str] = ()) -> Self:
        """A test set's scope. With None its reference decides, so all systems are scored alike."""
        if without_spans is None:
            pattern = spans.span_pattern(tuple(protect))
            copied = sum(len(x.text) for line in reference for x in spans.find_spans(line, pattern))
            without_spans = copied > NOTABLE_SPANS * sum(map(len, reference))
        return cls(without_spans, tuple(protect))

    def scored(self, lines: Lines) -> list[str]:
        return comparable(self.prose(lines))

    def prose(self, lines: Lines) -> Lines:
        return list(map(self._prose, lines)) if self.without_spans else lines

    def _prose(self, line: str) -> str:
        found = spans.find_spans(line, spans.span_pattern(self.protect))
        return spans.without_tags(spans.without_spans(line, [x for x in found if not x.is_tag]))

    @property
    def signature(self) -> str:
        return "|spans:removed" * self.without_spans

    def signed(self, fields: dict[str, float | str]) -> dict[str, float | str]:
        return {
            key: f"{x}{self.signature}" if key.endswith("_signature") else x
            for key, x in fields.items()
        }


def table_bleu(
    hypotheses: Lines, references: Sequence[Lines], language: str, lowercase: bool, scope: Scope
) -> Score:
    score = bleu(scope.scored(hypotheses), list(map(scope.scored, references)), language, lowercase)
    return Score(score.value, score.signature + scope.signature)


def bleu(
    hypotheses: Lines,
    references: Sequence[Lines],
    language: str | None = None,
    lowercase: bool = False,
) -> Score:
    """sacreBLEU of raw text. `references` holds one list of lines for each reference."""
    return _score(bleu_metric(language, lowercase), hypotheses, references)


def bleu_against(
    references: Sequence[Lines], language: str | None = None, lowercase: bool = False
) -> Callable[[Lines], float]:
    """A scorer for many translations of one text, which tokenises the references once."""
    metric = bleu_metric(language, lowercase, references=present(references))
    return lambda hypotheses: metric.corpus_score(hypotheses, None).score


class BleuPlusChrf:
    """BLEU plus half of chrF, from statistics of sentences that add up. It is for tuning.

    sacrebleu has no public call for either step.
    """

    def __init__(self, references: Lines, language: str | None, lowercase: bool) -> None:
        self._bleu: Any = bleu_metric(language, lowercase, [references])
        self._chrf: Any = CHRF(lowercase=lowercase, references=[references])
        self.statistics = cache(self._statistics)

    def _statistics(self, sentence: int, hypothesis: str) -> list[int]:
        return [
            count
            for x in (self._bleu, self._chrf)
            for count in x._compute_segment_statistics(
                x._preprocess_segment(hypothesis), x._ref_cache[sentence]
            )
        ]

    def score(self, sums: list[Any]) -> float:
        split = 2 + 2 * self._bleu.max_ngram_order
        return self._bleu._compute_score_from_stats(sums[:split]).score + (
            self._chrf._compute_f_score(sums[split:]) / 2
        )


def chrf(hypotheses: Lines, references: Sequence[Lines], lowercase: bool = False) -> Score:
    return _score(CHRF(lowercase=lowercase), hypotheses, references)


def tokenised_bleu(
    hypotheses: Lines,
    references: Sequence[Lines],
    language: str,
    split_compounds: bool,
    lowercase: bool = False,
) -> Score:
    """BLEU on Moses tokens, as Shao et al. report it. It does not compare with sacreBLEU.

    For a language whose words Moses cannot find it is sacreBLEU, and is signed so.
    """
    if tokeniser(language) != "13a":
        return bleu(hypotheses, references, language, lowercase)
    from sacremoses import MosesTokenizer  # half a second to import

    code = re.split("[-_]", standard_code(language).lower())[0]
    moses = MosesTokenizer(code)

    def tokenise(lines: Lines) -> list[str]:
        return [
            moses.tokenize(line, split_compounds, return_str=True, escape=False) for line in lines
        ]

    metric = BLEU(tokenize="none", lowercase=lowercase, force=True)
    score = _score(metric, tokenise(hypotheses), [tokenise(lines) for lines in references])
    tokens = f"tok:moses-{code}|compounds:{'split' if split_compounds else 'whole'}"
    return Score(score.value, score.signature.replace("tok:none", tokens))


def bleu_metric(language: str | None, lowercase: bool, references: Any = None) -> BLEU:
    if missing := lacking_tokeniser(language):
        raise UserError(missing)
    return BLEU(lowercase, force=True, tokenize=tokeniser(language), references=references)


def present(references: Sequence[Lines]) -> list[Any]:
    """The references for sacrebleu, with None for a further reference's empty line."""
    further = ([line if line.strip() else None for line in lines] for lines in references[1:])
    return [*references[:1], *further]


def check_aligned(
    hypotheses: Lines, references: Sequence[Lines], sources: Lines | None = None
) -> None:
    if not hypotheses or not references:
        raise UserError("there is nothing to score: the translations or references are empty")
    for lines in references:
        if len(lines) != len(hypotheses):
            raise UserError(f"{len(hypotheses)} translations but {len(lines)} references")
    if sources is not None and len(sources) != len(hypotheses):
        raise UserError(f"{len(hypotheses)} translations but {len(sources)} sources")


def _score(metric: Metric, hypotheses: Lines, references: Sequence[Lines]) -> Score:
    check_aligned(hypotheses, references)
    value = metric.corpus_score(hypotheses, present(references)).score
    return Score(value, str(metric.get_signature()))

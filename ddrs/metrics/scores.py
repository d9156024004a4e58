"""Corpus scores, each with the signature that says how it was computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from ddrs.errors import UserError

Lines = Sequence[str]


@dataclass(frozen=True)
class Score:
    value: float
    signature: str

    def fields(self, name: str) -> dict[str, float | str]:
        return {name: self.value, f"{name}_signature": self.signature}


def bleu(hypotheses: Lines, references: Sequence[Lines]) -> Score:
    """sacreBLEU of raw text. `references` holds one list of lines for each reference."""
    return _score(BLEU(force=True), hypotheses, references)


def bleu_against(references: Sequence[Lines]) -> Callable[[Lines], float]:
    """For many translations of one text: its references are tokenised once."""
    metric = BLEU(force=True, references=references)
    return lambda hypotheses: metric.corpus_score(hypotheses, None).score


def chrf(hypotheses: Lines, references: Sequence[Lines]) -> Score:
    return _score(CHRF(), hypotheses, references)


def tokenised_bleu(
    hypotheses: Lines, references: Sequence[Lines], language: str, split_compounds: bool
) -> Score:
    """BLEU on Moses tokens, as Shao et al. report it. It does not compare with sacreBLEU."""
    from sacremoses import MosesTokenizer  # half a second to import

    moses = MosesTokenizer(language)

    def tokenise(lines: Lines) -> list[str]:
        return [
            moses.tokenize(line, split_compounds, return_str=True, escape=False) for line in lines
        ]

    metric = BLEU(tokenize="none", force=True)
    score = _score(metric, tokenise(hypotheses), [tokenise(lines) for lines in references])
    tokens = f"tok:moses-{language}|compounds:{'split' if split_compounds else 'whole'}"
    return Score(score.value, score.signature.replace("tok:none", tokens))


def _score(metric: Metric, hypotheses: Lines, references: Sequence[Lines]) -> Score:
    if not hypotheses or not references:
        raise UserError("there is nothing to score: the translations or references are empty")
    for lines in references:
        if len(lines) != len(hypotheses):
            raise UserError(f"{len(hypotheses)} translations but {len(lines)} references")
    value = metric.corpus_score(hypotheses, references).score
    return Score(value, str(metric.get_signature()))

"""Tiny models with random weights, of the Hugging Face classes that pretrained teachers have."""

import io
import json

import sentencepiece
import torch
import transformers

from ddrs.corpus import grammar

PAIRS = list(grammar.generate("train", 200))
LAYERS = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "max_position_embeddings": 128,
    "init_std": 0.5,  # so that the output depends on the source
}
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


def pieces(folder, name):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for pair in PAIRS for line in pair),
        model_writer=model,
        vocab_size=150,
        minloglevel=2,
    )
    (folder / name).write_bytes(model.getvalue())
    learned = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [(learned.id_to_piece(i), learned.get_score(i)) for i in range(3, len(learned))]


def vocabulary(folder, tokens):
    (folder / "vocab.json").write_text(json.dumps({x: i for i, x in enumerate(tokens)}))
    return str(folder / "vocab.json")


def t5(folder):
    entries = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *pieces(folder, "scratch")]
    tokeniser = transformers.T5Tokenizer(vocab=entries, extra_ids=0)
    config = transformers.T5Config(
        vocab_size=len(tokeniser),
        **{"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2},
        decoder_start_token_id=0,
        initializer_factor=3.0,
        task_specific_params={"translation_en_to_de": {"prefix": "to German: "}},
    )
    return tokeniser, transformers.T5ForConditionalGeneration(config)


def marian(folder):
    pieces(folder, "target.spm")
    tokens = ["</s>", "<unk>", *dict(pieces(folder, "source.spm")), "<pad>"]
    files = (str(folder / name) for name in ("source.spm", "target.spm"))
    tokeniser = transformers.MarianTokenizer(*files, vocabulary(folder, tokens))
    pad = len(tokens) - 1
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    config = transformers.MarianConfig(
        vocab_size=len(tokens), scale_embedding=True, **ids, **LAYERS
    )
    return tokeniser, transformers.MarianMTModel(config)


def m2m100(folder):
    tokens = [*SPECIALS, *dict(pieces(folder, "sentencepiece.bpe.model"))]
    files = vocabulary(folder, tokens), str(folder / "sentencepiece.bpe.model")
    tokeniser = transformers.M2M100Tokenizer(*files)
    size = len(tokens) + len(tokeniser.lang_code_to_id) + tokeniser.num_madeup_words
    config = transformers.M2M100Config(vocab_size=size, **LAYERS)
    return tokeniser, transformers.M2M100ForConditionalGeneration(config)


def nllb(folder):
    letters = sorted({x for pair in PAIRS for x in "".join(pair).replace(" ", "\u2581")})
    codes = ["eng_Latn", "deu_Latn", "zho_Hans", "zho_Hant"]
    entries = {token: i for i, token in enumerate([*SPECIALS, *letters])}
    tokeniser = transformers.NllbTokenizer(vocab=entries, merges=[], extra_special_tokens=codes)
    config = transformers.M2M100Config(vocab_size=len(tokeniser), **LAYERS)
    return tokeniser, transformers.M2M100ForConditionalGeneration(config)


FAMILIES = {"t5": t5, "marian": marian, "m2m100": m2m100, "nllb": nllb}


def save_family(name, folder):
    folder.mkdir()
    torch.manual_seed(0)
    tokeniser, model = FAMILIES[name](folder)
    tokeniser.save_pretrained(folder)
    model.save_pretrained(folder)
    return tokeniser, model.eval()

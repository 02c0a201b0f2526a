#!/usr/bin/env python3
"""Write data/: small tokenizers in both containers, with Hugging Face's results for TEXTS.

Needs the packages tokenizers, sentencepiece and gguf.
"""

import io
import json
import random
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import sentencepiece
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

DATA = Path(__file__).parent / "data"

# The vocabularies are trained on these, unsplit, so that a cut in the wrong place changes the ids.
SEEN = [
    "The river runs to the sea, and the rain runs into the river.",
    "I'LL say it's done; we'Ve seen THEY'RE not 'tired'",
    "1234567 and 12,345.6789 or x86 ²³ ٣٤٥٦",
    "a.\n\n### b\r\n\r\n  c  \n\td   ",
    "camelCaseName HTTPServer path/to/file.txt;\n//end",
    "$5+3=8 <a> ~x^y| _under_ ¿qué?",
    "café cafe\u0301 naïve a\u0301\u0316 \u212b İstanbul ΟΔΟΣ",
    "中文和日本語、한국어 \u1112\u1161\u11ab 가\u11a7",
    "हिन्दी भाषा می\u200cخواهم",
    "😀 👨\u200d👩\u200d👧 ﬁne ①Ａ",
    "no\u00a0break \u180e \u180e\u3000wide\u2028line\x85next",
]
TEXTS = [
    *SEEN,
    "",
    " ",
    "\n",
    "  the  river ",
    "the▁river ▁ ▁▁sea",
    "\x00nul\x07bell\ufeff\ufffd\ue000",
    "unseen Ж𝄞Ж letters",
    "<s>the river</s> <s> rain </s>\n<|end|>\n the sea",
    "<think>the<think><think>er</think> <|end",
    "the  <left> sea <right>  rain <word> a<word> <word>é RAIN-MARK rain-mark",
    "<0x41> riverside",
    "river" * 21,
    # Long enough for each way of queueing merges.
    "".join(random.Random(1).choices(["the", "river", "r", "n", "s", "ea"], k=40)),
    "".join(random.Random(2).choices(["the", "river", "r", "n", "s", "ea"], k=520)),
]

CONTROLS = ["<unk>", "<s>", "</s>", "<|end|>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
QWEN2 = (
    CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN35 = QWEN2.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")
LLAMA3 = QWEN2.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
K2 = LLAMA3.replace(r"\p{L}+", r"(?:\p{L}|\p{M}|\u200C|\u200D)+")
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GPT4O = (
    TEKKEN.replace(r"\p{M}]+|", r"\p{M}]+" + CONTRACTION + "?|")
    .replace(r"\p{M}]*|", r"\p{M}]*" + CONTRACTION + "?|")
    .replace(r"|\p{N}|", r"|\p{N}{1,3}|")
)


@dataclass
class Case:
    model: Any
    normalize: list[Any] = field(default_factory=list)
    split: list[Any] = field(default_factory=list)
    decoder: Any = None
    markers: str | None = None
    added: list[Any] = field(default_factory=lambda: ["<think>", "</think>"])
    # The keys under tokenizer.ggml, where a GGUF can describe this tokenizer.
    keys: dict[str, Any] | None = None


def train(model: Any, trainer: Any, pre_tokenizer: Any) -> dict[str, Any]:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(SEEN + SEEN[:1] * 3, trainer)
    trained: dict[str, Any] = json.loads(tokenizer.to_str())["model"]
    return trained


def numbered(tokens: list[str]) -> dict[str, int]:
    return {token: index for index, token in enumerate(tokens)}


def byte_level_cases() -> dict[str, Case]:
    unsplit = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    gpt2 = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        initial_alphabet=unsplit.alphabet(), special_tokens=CONTROLS, max_token_length=5
    )
    trained = train(models.BPE(), trainer, unsplit)
    # No merge makes the last token, so only ignore_merges finds it.
    vocabulary = numbered([*trained["vocab"], "Ġriverside"])
    merges = [tuple(merge) for merge in trained["merges"]]

    def case(pre: str | None, split: Any, nfc: bool = False, whole: bool = False) -> Case:
        if isinstance(split, str):
            split = [pre_tokenizers.Split(Regex(split), "isolated"), unsplit]
        return Case(
            models.BPE(vocabulary, merges, ignore_merges=whole),
            [normalizers.NFC()] if nfc else [],
            split,
            decoders.ByteLevel(),
            "<s> $A" if pre in ("llama-bpe", "tekken") else None,
            keys={"model": "gpt2", "pre": pre} if pre else None,
        )

    options = case(
        None,
        [
            pre_tokenizers.Split(Regex(r"[,;]"), "merged_with_previous"),
            pre_tokenizers.Split("r", "merged_with_next"),
            pre_tokenizers.Split(Regex("[#.]"), "contiguous"),
            pre_tokenizers.Split(Regex("[^/]+"), "removed", invert=True),
            pre_tokenizers.Digits(),
            pre_tokenizers.ByteLevel(add_prefix_space=True),
        ],
    )
    options.normalize = [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase()]
    options.added = [
        AddedToken("<left>", lstrip=True, normalized=False),
        AddedToken("<right>", rstrip=True, special=True, normalized=False),
        AddedToken("<word>", single_word=True, normalized=False),
        AddedToken("rain-mark", normalized=True),
        AddedToken("<think>", normalized=False),
        AddedToken("<think>er", normalized=False),
    ]
    return {
        "gpt2": case("gpt-2", [gpt2]),
        "olmo": case("olmo", [gpt2], nfc=True),
        "smollm": case("smollm", [pre_tokenizers.Digits(individual_digits=True), gpt2]),
        "qwen2": case("qwen2", QWEN2, nfc=True),
        "qwen35": case("qwen35", QWEN35, nfc=True),
        "llama3": case("llama-bpe", LLAMA3, whole=True),
        "k2": case("k2-horizon", K2),
        "gpt4o": case("gpt-4o", GPT4O, whole=True),
        "tekken": case("tekken", TEKKEN, whole=True),
        "options": options,
    }


def byte_decoder(*last: Any) -> Any:
    return decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), *last]
    )


def sentence_piece_cases() -> dict[str, Case]:
    trainer = trainers.BpeTrainer(vocab_size=260, max_token_length=8)
    tokens = list(train(models.BPE(), trainer, pre_tokenizers.Metaspace(split=False))["vocab"])
    # As in SentencePiece, every way of joining two tokens into a third is a merge.
    merges = [
        (token[:cut], token[cut:])
        for token in tokens
        for cut in range(1, len(token))
        if token[:cut] in tokens and token[cut:] in tokens
    ]

    def bpe(byte_fallback: bool = True) -> Any:
        vocabulary = numbered(CONTROLS + (BYTES if byte_fallback else []) + tokens)
        return models.BPE(
            vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback
        )

    verbatim = [AddedToken("<think>", normalized=False)]
    signs = normalizers.Replace(" ", "▁")
    strip = byte_decoder(decoders.Strip(" ", left=1))
    first = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    return {
        "llama2": Case(
            bpe(),
            normalize=[normalizers.Prepend("▁"), signs],
            decoder=strip,
            markers="<s> $A",
            added=verbatim,
            keys={"model": "llama"},
        ),
        "mistral": Case(
            bpe(),
            split=[first],
            decoder=strip,
            markers="<s> $A",
            keys={"model": "llama", "metaspace.prepend_scheme": "first"},
        ),
        "gemma4": Case(
            bpe(),
            normalize=[signs],
            split=[pre_tokenizers.Split(" ", "merged_with_previous")],
            decoder=byte_decoder(),
            markers="<s> $A",
            added=[],
            keys={"model": "gemma4", "add_space_prefix": False},
        ),
        "unknowns": Case(
            bpe(byte_fallback=False),
            normalize=[normalizers.NFKC(), normalizers.Strip()],
            split=[pre_tokenizers.Metaspace(prepend_scheme="never")],
            decoder=decoders.Metaspace(prepend_scheme="never"),
        ),
    }


def protobuf_field(message: bytes, number: int) -> bytes:
    """A field of a message in which only fields with a length come before it."""
    stream = iter(message)
    while True:
        tag, length, shift = next(stream), 0, 0
        while (byte := next(stream)) >= 128:
            length, shift = length | (byte - 128) << shift, shift + 7
        value = bytes(next(stream) for _ in range(length | byte << shift))
        if tag >> 3 == number:
            return value


def character_map() -> bytes:
    rules = {"ﬁ": "fi", "①": "1", "Ａ": "A", "e\u0301": "é", "\u3000": " ", "\n": " ", "\x07": ""}
    with tempfile.NamedTemporaryFile("w") as table:
        for rule in rules.items():
            print("\t".join(" ".join(f"{ord(c):X}" for c in side) for side in rule), file=table)
        table.flush()
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(SEEN),
            model_writer=model,
            model_type="char",
            normalization_rule_tsv=table.name,
            minloglevel=2,
        )
    return protobuf_field(protobuf_field(model.getvalue(), 3), 2)


def unigram_cases() -> dict[str, Case]:
    trainer = trainers.UnigramTrainer(vocab_size=200)
    trained = train(models.Unigram(), trainer, pre_tokenizers.Metaspace(split=False))["vocab"]
    # Quarters are exact in both containers, and make ties.
    pieces = sorted((token, round(score * 4) / 4) for token, score in trained)
    charsmap = character_map()
    return {
        "t5": Case(
            models.Unigram([(token, 0) for token in CONTROLS] + pieces, 0),
            [normalizers.Precompiled(charsmap)],
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()],
            decoders.Metaspace(),
            "$A </s>",
            keys={
                "model": "t5",
                "add_space_prefix": True,
                "remove_extra_whitespaces": True,
                "precompiled_charsmap": charsmap,
            },
        ),
        "unigram_bytes": Case(
            models.Unigram([(token, 0) for token in CONTROLS + BYTES] + pieces, 0, True),
            [normalizers.Replace(Regex("(?<!\n)^"), "▁"), normalizers.Replace(Regex(" "), "▁")],
            decoder=byte_decoder(decoders.Replace(Regex("(?<!\n)^ "), "")),
            markers="<s> $A </s>",
            added=[],
        ),
    }


def word_piece_cases() -> dict[str, Case]:
    trainer = trainers.WordPieceTrainer(vocab_size=330)
    trained = train(models.WordPiece(), trainer, pre_tokenizers.BertPreTokenizer())["vocab"]
    return {
        name: Case(
            models.WordPiece(numbered(CONTROLS + sorted(trained)), unk_token="<unk>"),
            [normalizers.BertNormalizer(lowercase=lowercase)],
            [pre_tokenizers.BertPreTokenizer()],
            decoders.WordPiece(cleanup=False),
            "<s> $A </s>",
            keys={"model": "bert", "normalizer.lowercase": lowercase},
        )
        for name, lowercase in [("bert", True), ("bert_cased", False)]
    }


def assemble(case: Case) -> Any:
    tokenizer = Tokenizer(case.model)
    if case.normalize:
        tokenizer.normalizer = normalizers.Sequence(case.normalize)
    if case.split:
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(case.split)
    tokenizer.decoder = case.decoder
    tokenizer.add_special_tokens(CONTROLS)
    tokenizer.add_tokens(case.added)
    if case.markers:
        tokenizer.post_processor = processors.TemplateProcessing(
            single=case.markers, special_tokens=[("<s>", 1), ("</s>", 2)]
        )
    return tokenizer


def write_gguf(path: Path, tokenizer: Any, keys: dict[str, Any]) -> None:
    model = json.loads(tokenizer.to_str())["model"]
    added = tokenizer.get_added_tokens_decoder()
    tokens, types = [], []
    for index in range(tokenizer.get_vocab_size()):
        token = tokenizer.id_to_token(index)
        kind = gguf.TokenType.BYTE if token in BYTES else gguf.TokenType.NORMAL
        if index in added:
            kind = gguf.TokenType.CONTROL if added[index].special else gguf.TokenType.USER_DEFINED
        if keys["model"] == "bert" and kind != gguf.TokenType.CONTROL:
            token = token[2:] if token.startswith("##") else "▁" + token
        tokens.append(token)
        types.append(int(kind))

    values = {**keys, "tokens": tokens, "token_type": types}
    values |= {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    if keys["model"] in ("gpt2", "gemma4"):
        values["merges"] = [" ".join(merge) for merge in model["merges"]]
    elif keys["model"] == "llama":
        values["scores"] = [-float(index) for index in range(len(tokens))]
    elif keys["model"] == "t5":
        scores = [float(score) for _, score in model["vocab"]]
        values["scores"] = scores + [0.0] * (len(tokens) - len(scores))

    writer = gguf.GGUFWriter(path, "vocabulary")
    for key, value in values.items():
        is_bytes = isinstance(value, bytes)
        stored = gguf.GGUFValueType.ARRAY if is_bytes else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(f"tokenizer.ggml.{key}", value, stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def results(tokenizer: Any, text: str) -> dict[str, Any]:
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    result = {"ids": ids, "decoded": tokenizer.decode(ids, skip_special_tokens=False)}
    tokenizer.encode_special_tokens = True
    plain = tokenizer.encode(text, add_special_tokens=False).ids
    tokenizer.encode_special_tokens = False
    if plain != ids:
        result["plain"] = plain
    return result


def main() -> None:
    DATA.mkdir(exist_ok=True)
    cases = byte_level_cases() | sentence_piece_cases() | unigram_cases() | word_piece_cases()
    expected: dict[str, Any] = {"texts": TEXTS}
    for name, case in cases.items():
        tokenizer = assemble(case)
        tokenizer.save(str(DATA / f"{name}.json"), pretty=False)
        if case.keys:
            write_gguf(DATA / f"{name}.gguf", tokenizer, case.keys)
        expected[name] = {
            "results": [results(tokenizer, text) for text in TEXTS],
            "with_markers": tokenizer.encode(TEXTS[0]).ids,
        }
    compact = json.dumps(expected, ensure_ascii=False, separators=(",", ":"))
    (DATA / "expected.json").write_text(compact + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

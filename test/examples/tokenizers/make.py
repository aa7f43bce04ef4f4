#!/usr/bin/env python3
"""Train a small tokenizer.json, and write what Hugging Face's `tokenizers` makes of some texts with it."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

TEXTS = [
    "",
    "the cat's hat, they'll say: IT'S 2027!!",
    "one  two   three\n\n  1234567\r\n\tend  ",
    "caf\u00e9 cafe\u0301 \u212b \u0915\u093c \u0663\u0664\u00bd\u00a0\u4f60\u597d\u3002\u3000\U0001f989",
    "aaaaaaa a\0a",
    "<|end|>the<|end|>> <tool>caf\u00e9<|en <tool",
]
WORDS = r"(?i:'s|'ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def after(step: dict[str, Any], use_regex: bool) -> dict[str, Any]:
    to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": use_regex}
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [step, to_bytes]}}


def split(pattern: dict[str, str]) -> dict[str, Any]:
    return after({"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}, False)


def changes(file: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each replaces fields of the file, or of its model."""
    merges = file["model"]["merges"]
    start = {
        "type": "TemplateProcessing",
        "single": [
            {"SpecialToken": {"id": "<|end|>", "type_id": 0}},
            {"Sequence": {"id": "A", "type_id": 0}},
        ],
        "pair": [],
        "special_tokens": {"<|end|>": {"id": "<|end|>", "ids": [0], "tokens": ["<|end|>"]}},
    }
    return {
        "plain": {},
        "merges as strings": {"model": {"merges": [" ".join(pair) for pair in merges]}},
        "single digits": after({"type": "Digits", "individual_digits": True}, True),
        "runs of digits": after({"type": "Digits", "individual_digits": False}, True),
        "literal split": split({"String": "a"}),
        "composed": split({"Regex": WORDS}) | {"normalizer": {"type": "NFC"}},
        "whole words and a start token": split({"Regex": WORDS})
        | {"model": {"ignore_merges": True, "merges": merges[:10]}, "post_processor": start},
    }


def trained() -> dict[str, Any]:
    """It learns from texts that are not split, so its merges cross words, and a wrong split shows."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=350, initial_alphabet=alphabet, special_tokens=["<|end|>"])
    tokenizer.train_from_iterator([*TEXTS[:5], *" ".join(TEXTS[:5]).split()], trainer)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_tokens(["<tool>", "<tool>caf\u00e9"])
    return dict(json.loads(tokenizer.to_str()))


def main() -> None:
    file = trained()
    cases = []
    for name, change in changes(file).items():
        tokenizer = Tokenizer.from_str(
            json.dumps(file | change | {"model": file["model"] | change.get("model", {})})
        )
        case = {"name": name, "change": change, "tokens": [tokenizer.encode(text).ids for text in TEXTS]}
        tokenizer.encode_special_tokens = True
        cases.append(case | {"last as text": tokenizer.encode(TEXTS[-1]).ids})
    for name, value in {"tokenizer.json": file, "expected.json": {"texts": TEXTS, "cases": cases}}.items():
        Path(__file__).with_name(name).write_text(json.dumps(value, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()

"""Writes embeddings.json: all-MiniLM-L6-v2's vectors from transformers, pooled as it declares."""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

TEXTS = ["Hi", "Café déjà vu in 東京.", "The tide came in, and the boats rose with it. " * 12]
# The hardest to round for: little to average over.
TEXTS += [".", "42", "provided that", ">>>", "-" * 33, "+-------------------------+------------+"]


def main(reference: str) -> None:
    tokenizer, model = (
        AutoTokenizer.from_pretrained(reference),
        AutoModel.from_pretrained(reference),
    )
    vectors = {}
    for text in TEXTS:
        mean = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0)
        vectors[text] = [round(value, 5) for value in (mean / torch.linalg.norm(mean)).tolist()]
    Path(__file__).with_name("embeddings.json").write_text(json.dumps(vectors) + "\n")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2")

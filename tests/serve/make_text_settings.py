"""Writes text_settings.json: sentence-transformers' vectors for a tiny BERT with each setting."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from sentence_transformers import SentenceTransformer

BERT = Path(__file__).parents[1] / "fixtures/families/bert"
TEXT = "In the Morning the rain runs into the River"
PROMPTS = {"prompts": {"query": "the question: ", "other": "a "}, "default_prompt_name": "query"}
POOLING = "1_Pooling/config.json"
# Keys that are added to a file, or replace its own.
CASES: dict[str, dict[str, dict[str, Any]]] = {
    "length": {"sentence_bert_config.json": {"max_seq_length": 6}},
    "the tokenizer's length": {"tokenizer_config.json": {"model_max_length": 8}},
    "prompt": {"config_sentence_transformers.json": PROMPTS},
    "unpooled prompt": {
        "config_sentence_transformers.json": PROMPTS,
        POOLING: {"include_prompt": False},
    },
    "dimensions": {"config_sentence_transformers.json": {"truncate_dim": 16}},
}


def vector_with(changes: dict[str, dict[str, Any]]) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(BERT, Path(scratch, "model"))
        for name, keys in [(POOLING, {"word_embedding_dimension": 64}), *changes.items()]:
            old = json.loads((folder / name).read_text()) if (folder / name).exists() else {}
            (folder / name).write_text(json.dumps(old | keys))
        model = SentenceTransformer(str(folder), model_kwargs={"dtype": "float32"})
        vector = model.encode(TEXT, normalize_embeddings=True)
    return [round(value, 4) for value in vector.tolist()]


if __name__ == "__main__":
    cases = {name: [changes, TEXT, vector_with(changes)] for name, changes in CASES.items()}
    Path(__file__).with_name("text_settings.json").write_text(json.dumps(cases) + "\n")

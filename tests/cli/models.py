"""Makes models whose behaviour is known without running them."""

import json
import math
import os
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from program import FIXTURES, TURN_END

VOCABULARY = 320
NEWLINE = 198  # with which the fixtures' template ends a prompt


def copy_fixture(name: str, folder: Path) -> Path:
    return Path(shutil.copytree(FIXTURES / name, folder / "model"))


def copy_llama(folder: Path) -> Path:
    return copy_fixture("llama", folder)


def edit_json(path: Path, **changes: object) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def write_zeros(model: Path, shapes: dict[str, list[int]]) -> dict[str, int]:
    """Replaces the weights by a sparse file of zeros. Gives each tensor's offset in that file."""
    entries, starts, size = {}, {}, 0
    for name, shape in shapes.items():
        starts[name], size = size, size + 4 * math.prod(shape)
        entries[name] = {"dtype": "F32", "shape": shape, "data_offsets": [starts[name], size]}
    header = json.dumps(entries).encode().ljust(4088)
    (model / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    os.truncate(model / "model.safetensors", 8 + len(header) + size)
    return {name: 8 + len(header) + start for name, start in starts.items()}


def zero_llama(folder: Path, feed_forward: int) -> tuple[Path, dict[str, int]]:
    """A llama of one layer in a sparse file of zeros, and each tensor's offset in that file."""
    model, width = copy_llama(folder), VOCABULARY
    sizes = {"hidden_size": width, "vocab_size": VOCABULARY, "intermediate_size": feed_forward}
    heads = {"num_attention_heads": 5, "num_key_value_heads": 5, "head_dim": 64}
    biases = {"attention_bias": False, "mlp_bias": False}
    edit_json(model / "config.json", num_hidden_layers=1, **sizes, **heads, **biases)
    layer = {f"self_attn.{name}_proj": [width, width] for name in "qkvo"}
    layer |= {f"mlp.{name}_proj": [feed_forward, width] for name in ("gate", "up")}
    layer |= {f"{name}_layernorm": [width] for name in ("input", "post_attention")}
    layer["mlp.down_proj"] = [width, feed_forward]
    shapes = {f"model.layers.0.{name}": shape for name, shape in layer.items()}
    shapes |= {"model.embed_tokens": [width] * 2, "lm_head": [width] * 2, "model.norm": [width]}

    starts = write_zeros(model, {f"{name}.weight": shape for name, shape in shapes.items()})
    return model, {name: starts[f"{name}.weight"] for name in shapes}


def scripted_llama(
    folder: Path, script: Sequence[str | None], repeats: bool = False, after_any_token: bool = False
) -> Path:
    """Replies to any prompt with the script, each of whose different pieces is one token.

    None ends the reply. A prompt that ends with a later piece goes on from there. Any other must
    end with a line end, unless `after_any_token` is set.
    """
    model, offsets = zero_llama(folder, feed_forward=32)
    added = json.loads((model / "tokenizer.json").read_text())["added_tokens"]
    ids = {piece: TURN_END + 1 + index for index, piece in enumerate(filter(None, script))}
    tokens = [ids[piece] if piece else TURN_END for piece in script]
    for piece, token in ids.items():
        added.append(added[0] | {"id": token, "content": piece, "special": False})
    edit_json(model / "tokenizer.json", added_tokens=added)

    # The layer adds nothing to a token's one-hot embedding, so the head is a table of successors.
    successors = np.zeros((VOCABULARY, VOCABULARY))
    successors[tokens[0], : TURN_END + 1] = after_any_token
    for token, following in pairwise([NEWLINE, *tokens, tokens[0] if repeats else TURN_END]):
        successors[following, token] = 1
    weights = {"model.embed_tokens": np.eye(VOCABULARY), "model.norm": np.ones(VOCABULARY)}
    with (model / "model.safetensors").open("r+b") as file:
        for name, values in (weights | {"lm_head": successors}).items():
            file.seek(offsets[name])
            file.write(values.astype("<f4").tobytes())
    return model

#!/usr/bin/env python3
"""Write a GGUF of random weights in a published model's sizes, for timing.

Needs NumPy and the gguf package. All matrices get one type.
"""

import argparse
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Dims = tuple[int, ...]  # outermost first
Tensors = dict[str, Dims]
TABLE = "token_embd.weight"
# Besides vectors, converters leave these in floats.
FLOAT_MATRICES = ("ffn_gate_inp.weight", "ssm_conv1d.weight")


@dataclass(frozen=True)
class Model:
    architecture: str
    layer: Callable[["Model", int], Tensors]
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_dim: int
    hidden: int
    vocabulary: int
    tied: bool = True
    settings: dict[str, Any] = field(default_factory=dict)


def weights(**modules: Dims) -> Tensors:
    return {f"{name}.weight": dims for name, dims in modules.items()}


def attention(model: Model, query_parts: int = 1) -> Tensors:
    queries, keys = model.heads * model.head_dim, model.kv_heads * model.head_dim
    return weights(
        attn_q=(query_parts * queries, model.width),
        attn_k=(keys, model.width),
        attn_v=(keys, model.width),
        attn_output=(model.width, queries),
        attn_q_norm=(model.head_dim,),
        attn_k_norm=(model.head_dim,),
    )


def feed_forward(model: Model, experts: Dims = ()) -> Tensors:
    suffix = "_exps" if experts else ""
    up, down = (*experts, model.hidden, model.width), (*experts, model.width, model.hidden)
    return weights(**{f"ffn_gate{suffix}": up, f"ffn_up{suffix}": up, f"ffn_down{suffix}": down})


def norms(model: Model, *names: str) -> Tensors:
    return weights(**dict.fromkeys(names, (model.width,)))


def qwen3_layer(model: Model, _index: int) -> Tensors:
    return norms(model, "attn_norm", "ffn_norm") | attention(model) | feed_forward(model)


def qwen3_moe_layer(model: Model, _index: int) -> Tensors:
    experts = model.settings["expert_count"]
    routed = weights(ffn_gate_inp=(experts, model.width)) | feed_forward(model, (experts,))
    return norms(model, "attn_norm", "ffn_norm") | attention(model) | routed


def gemma3_layer(model: Model, _index: int) -> Tensors:
    around = norms(model, "attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")
    return around | attention(model) | feed_forward(model)


def qwen3_5_layer(model: Model, index: int) -> Tensors:
    common = norms(model, "attn_norm", "post_attention_norm") | feed_forward(model)
    if (index + 1) % model.settings["full_attention_interval"] == 0:
        return common | attention(model, query_parts=2)
    heads, values = model.settings["ssm.time_step_rank"], model.settings["ssm.inner_size"]
    channels = 2 * model.settings["ssm.group_count"] * model.settings["ssm.state_size"] + values
    delta_net = weights(
        attn_qkv=(channels, model.width),
        attn_gate=(values, model.width),
        ssm_beta=(heads, model.width),
        ssm_alpha=(heads, model.width),
        ssm_conv1d=(channels, model.settings["ssm.conv_kernel"]),
        ssm_norm=(values // heads,),
        ssm_out=(model.width, values),
    )
    return common | delta_net | {"ssm_a": (heads,), "ssm_dt.bias": (heads,)}


MODELS = {
    # Eight of the 28 layers, and a quarter of the vocabulary.
    "qwen3-1.7b-8l": Model(
        "qwen3",
        qwen3_layer,
        layers=8,
        width=2048,
        heads=16,
        kv_heads=8,
        head_dim=128,
        hidden=6144,
        vocabulary=37984,
    ),
    # Four of the 48 layers.
    "qwen3-30b-a3b-4l": Model(
        "qwen3moe",
        qwen3_moe_layer,
        layers=4,
        width=2048,
        heads=32,
        kv_heads=4,
        head_dim=128,
        hidden=768,
        vocabulary=151936,
        tied=False,
        settings={"expert_count": 128, "expert_used_count": 8, "expert_feed_forward_length": 768},
    ),
    "qwen3.5-0.8b": Model(
        "qwen35",
        qwen3_5_layer,
        layers=24,
        width=1024,
        heads=8,
        kv_heads=2,
        head_dim=256,
        hidden=3584,
        vocabulary=248320,
        settings={
            "full_attention_interval": 4,
            "ssm.conv_kernel": 4,
            "ssm.state_size": 128,
            "ssm.group_count": 16,
            "ssm.time_step_rank": 16,
            "ssm.inner_size": 2048,
            "rope.dimension_count": 64,
            "rope.dimension_sections": [11, 11, 10, 0],
        },
    ),
    "gemma3-1b": Model(
        "gemma3",
        gemma3_layer,
        layers=26,
        width=1152,
        heads=4,
        kv_heads=1,
        head_dim=256,
        hidden=6912,
        vocabulary=262144,
        settings={"attention.sliding_window": 512},
    ),
}


def list_tensors(model: Model) -> Tensors:
    table = (model.vocabulary, model.width)
    tensors = {TABLE: table} | norms(model, "output_norm")
    if not model.tied:
        tensors |= weights(output=table)
    for index in range(model.layers):
        tensors |= {f"blk.{index}.{name}": dims for name, dims in model.layer(model, index).items()}
    return tensors


def write_settings(writer: Any, model: Model) -> None:
    settings = {
        "block_count": model.layers,
        "context_length": 32768,
        "embedding_length": model.width,
        "feed_forward_length": model.hidden,
        "attention.head_count": model.heads,
        "attention.head_count_kv": model.kv_heads,
        "attention.key_length": model.head_dim,
        "attention.value_length": model.head_dim,
        "attention.layer_norm_rms_epsilon": 1e-6,
        "rope.freq_base": 1e6,
    }
    adders = {int: writer.add_uint32, float: writer.add_float32, list: writer.add_array}
    for key, value in (settings | model.settings).items():
        adders[type(value)](f"{model.architecture}.{key}", value)


def write_vocabulary(writer: Any, size: int) -> None:
    """SentencePiece's three marks and its byte tokens, which can spell any text, then filler."""
    kind = gguf.TokenType
    tokens = {"<unk>": kind.UNKNOWN, "<s>": kind.CONTROL, "</s>": kind.CONTROL}
    tokens |= {f"<0x{byte:02X}>": kind.BYTE for byte in range(256)}
    tokens |= {f"\N{LOWER ONE EIGHTH BLOCK}{n}": kind.NORMAL for n in range(len(tokens), size)}
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types([int(value) for value in tokens.values()])
    writer.add_token_scores([0.0] * size)
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


def is_quantized(name: str, dims: Dims) -> bool:
    return len(dims) > 1 and not name.endswith(FLOAT_MATRICES)


@functools.cache
def block_pool(kind: Any, deviation: float) -> Any:
    """Those blocks of random bytes whose values have about this size."""
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(0).integers(0, 256, ((1 << 23) // values, size), np.uint8)
    with np.errstate(all="ignore"):
        sizes = np.sqrt(np.square(gguf.dequantize(blocks, kind)).mean(axis=1)) / deviation
    return blocks[(sizes > 0.4) & (sizes < 1.5)]


def draw(name: str, dims: Dims, kind: Any, random: np.random.Generator) -> Any:
    """Small branches on a large embedding, so that tokens differ in their choice of experts."""
    if len(dims) == 1:
        return np.full(dims, -0.05 if name.endswith("ssm_a") else 1, np.float32)
    deviation = 1 if name == TABLE else 0.5 / math.sqrt(dims[-1])
    if not is_quantized(name, dims):
        return (deviation * random.standard_normal(dims)).astype(np.float32)
    pool = block_pool(kind, deviation)
    count = math.prod(dims) // gguf.GGML_QUANT_SIZES[kind][0]
    return pool.take(random.integers(0, len(pool), count, np.int32), axis=0)


def write_model(model: Model, matrix_kind: Any, path: Path) -> None:
    writer = gguf.GGUFWriter(path, model.architecture)
    write_settings(writer, model)
    write_vocabulary(writer, model.vocabulary)
    tensors = list_tensors(model)
    for name, dims in tensors.items():
        kind = matrix_kind if is_quantized(name, dims) else gguf.GGMLQuantizationType.F32
        values, size = gguf.GGML_QUANT_SIZES[kind]
        writer.add_tensor_info(name, dims, np.float32, math.prod(dims) // values * size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    random = np.random.default_rng(0)
    for name, dims in tensors.items():
        writer.write_tensor_data(draw(name, dims, matrix_kind, random))
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("output", type=Path)
    kinds = gguf.GGMLQuantizationType.__members__
    parser.add_argument("--type", choices=kinds, default="Q8_0")
    arguments = parser.parse_args()
    write_model(MODELS[arguments.model], kinds[arguments.type], arguments.output)


if __name__ == "__main__":
    main()

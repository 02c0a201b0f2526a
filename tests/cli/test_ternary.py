"""Rotated ternary checkpoints, against float twins into which NumPy has folded the rotation."""

import struct

import numpy as np
import pytest
from program import host, refusal

WIDTH, HIDDEN, VOCABULARY, BLOCK = 256, 512, 64, 64
KEY_HEADS, VALUE_HEADS, HEAD = 2, 6, 64
VALUES = VALUE_HEADS * HEAD
CHANNELS = 2 * KEY_HEADS * HEAD + VALUES
TABLE = "token_embd.weight"
SETTINGS = {
    "block_count": 2,
    "context_length": 64,
    "embedding_length": WIDTH,
    "feed_forward_length": HIDDEN,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
    "attention.key_length": HEAD,
    "attention.layer_norm_rms_epsilon": 1e-6,
    "full_attention_interval": 2,
    "ssm.state_size": HEAD,
    "ssm.group_count": KEY_HEADS,
    "ssm.time_step_rank": VALUE_HEADS,
    "ssm.inner_size": VALUES,
}
MATRICES = {
    TABLE: (VOCABULARY, WIDTH),
    "output.weight": (VOCABULARY, WIDTH),
    "blk.0.attn_qkv.weight": (CHANNELS, WIDTH),
    "blk.0.attn_gate.weight": (VALUES, WIDTH),
    "blk.0.ssm_out.weight": (WIDTH, VALUES),
    "blk.1.attn_q.weight": (2 * WIDTH, WIDTH),
    "blk.1.attn_k.weight": (2 * HEAD, WIDTH),
    "blk.1.attn_v.weight": (2 * HEAD, WIDTH),
    "blk.1.attn_output.weight": (WIDTH, WIDTH),
}
VECTORS = {"output_norm.weight": WIDTH, "blk.0.ssm_dt.bias": VALUE_HEADS}
VECTORS |= {f"blk.{name}_norm.weight": HEAD for name in ("0.ssm", "1.attn_q", "1.attn_k")}
for layer in ("blk.0", "blk.1"):
    MATRICES |= {f"{layer}.ffn_{name}.weight": (HIDDEN, WIDTH) for name in ("gate", "up")}
    MATRICES[f"{layer}.ffn_down.weight"] = (WIDTH, HIDDEN)
    VECTORS |= {f"{layer}.{name}_norm.weight": WIDTH for name in ("attn", "post_attention")}


def typed(value):
    """A GGUF value's type and bytes."""
    if isinstance(value, list):
        items = [typed(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(item[1] for item in items)
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value)) + value.encode()
    kind, layout = {bool: (7, "<?"), int: (5, "<i"), float: (6, "<f")}[type(value)]
    return kind, struct.pack(layout, value)


def write_gguf(path, keys, tensors):
    """A tensor is an array of floats, or its type's id, its shape and its bytes."""
    keys = {f"qwen35.{key}": value for key, value in SETTINGS.items()} | keys
    keys["general.architecture"] = "qwen35"
    head, data = struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(keys)), b""
    for key, value in keys.items():
        kind, content = typed(value)
        head += typed(key)[1] + struct.pack("<I", kind) + content
    for name, tensor in tensors.items():
        is_float = isinstance(tensor, np.ndarray)
        kind, shape, content = (0, tensor.shape, tensor.astype("<f4")) if is_float else tensor
        layout = f"<I{len(shape)}QIQ"
        head += typed(name)[1] + struct.pack(layout, len(shape), *shape[::-1], kind, len(data))
        data += content.tobytes() + bytes(-content.nbytes % 32)
    path.write_bytes(head + bytes(-len(head) % 32) + data)
    return path


def pq2_0(codes, scales):
    pairs = codes.reshape(-1, 32, 4) @ [1, 4, 16, 64]
    return 142, np.hstack([scales.view(np.uint8), pairs.astype(np.uint8)])


def ptq1_0(codes, scales):
    runs = [codes[:, :80].reshape(-1, 5, 16), codes[:, 80:120].reshape(-1, 5, 8)]
    runs.append(codes[:, 120:].reshape(-1, 4, 2))
    numbers = np.hstack([[81, 27, 9, 3, 1][: run.shape[1]] @ run for run in runs])
    return 143, np.hstack([np.ceil(numbers * 256 / 243).astype(np.uint8), scales.view(np.uint8)])


def make_twins(folder, encode=pq2_0, *, tied=False, signed=True, changes=None):
    random = np.random.default_rng(1)
    signs = {size: random.choice([-1, 1] if signed else [1], size) for size in (256, 384, 512)}
    hadamard = np.ones((1, 1))
    while len(hadamard) < BLOCK:
        hadamard = np.kron([[1, 1], [1, -1]], hadamard) / np.sqrt(2)

    plain = {name: random.uniform(0.5, 1.5, size) for name, size in VECTORS.items()}
    plain["blk.0.ssm_a"] = -random.uniform(0.1, 1, VALUE_HEADS)
    plain["blk.0.ssm_conv1d.weight"] = random.normal(0, 0.5, (CHANNELS, 4))
    for name in ("alpha", "beta"):
        plain[f"blk.0.ssm_{name}.weight"] = random.normal(0, 0.05, (VALUE_HEADS, WIDTH))
    rotated = dict(plain)
    names = [name for name in MATRICES if not tied or name != "output.weight"]
    for name in names:
        rows, width = MATRICES[name]
        codes = random.integers(3, size=(rows * width // 128, 128))
        scales = random.uniform(0.5, 1, (len(codes), 1)) * (1 if name == TABLE else width**-0.5)
        scales = scales.astype("<f2")
        kind, blocks = encode(codes, scales)
        rotated[name] = (kind, (rows, width), blocks)
        values = ((codes - 1) * scales).reshape(-1, BLOCK) @ hadamard
        values = values.reshape(rows, width) * signs[width]
        if "ssm_out" in name:
            values = values.reshape(rows, KEY_HEADS, -1, HEAD).swapaxes(1, 2).reshape(rows, width)
        plain[name] = values

    keys = {
        "version": 2 if tied else 1,
        "tied_output": tied,
        "block_size": BLOCK,
        "transform": "normalized-sylvester-walsh-hadamard",
        "axis": "input-last-dimension",
        "sign_mode": "explicit" if signed else "identity",
        "sign_widths": list(signs),
        "sign_values": np.concatenate(list(signs.values())).tolist(),
        "weight_names": names[1:],
        "inverse_weight_names": [TABLE],
        "gdn_v_grouped": True,
    } | (changes or {})
    keys = {f"prism.hadamard.{key}": value for key, value in keys.items()}
    return write_gguf(folder / "rotated.gguf", keys, rotated), write_gguf(
        folder / "plain.gguf", {}, plain
    )


def logits(model, *flags):
    path = model.with_suffix(".npy")
    ids = ",".join(str(7 * index % VOCABULARY) for index in range(30))
    host("logits", "-model", model, "-ids", ids, "-o", path, *flags)
    return np.load(path)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("encode", [pq2_0, ptq1_0])
@pytest.mark.parametrize("options", [{}, {"tied": True}, {"signed": False}], ids=str)
def test_a_rotated_checkpoint_gives_its_twins_logits(tmp_path, encode, options):
    rotated, plain = make_twins(tmp_path, encode, **options)
    expected = logits(plain, "-f32")
    usable = [plugin["name"] for plugin in host("plugins", "-json").json if plugin["usable"]]
    for backend in (name for name in usable if name.startswith("cpu-")):
        assert error(logits(rotated, "-f32", "-backend", backend), expected) < 1e-5
        assert error(logits(rotated, "-backend", backend), expected) < 0.03


def test_the_ternary_plugin_takes_only_ternary_products(tmp_path):
    usable = [plugin["name"] for plugin in host("plugins", "-json").json if plugin["usable"]]
    if "cpu-ternary" not in usable:
        pytest.skip("hardware: no AVX2")
    rotated, plain = make_twins(tmp_path)
    assert "+cpu-ternary" in host("plan", "-model", rotated).out
    assert "cpu-ternary" not in host("plan", "-model", plain).out


def test_width_flags_change_nothing(tmp_path):
    rotated, _ = make_twins(tmp_path)
    for flags in (["-q4"], ["-q8", "-requant"]):
        assert np.array_equal(logits(rotated, *flags), logits(rotated))
    assert "ternary" in host("plan", "-model", rotated, "-q4").out


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("version", 3),
        ("version", 2),
        ("transform", "fourier"),
        ("axis", "output"),
        ("sign_mode", "seeded"),
        ("block_size", 48),
        ("block_size", 256),
        ("sign_values", [1, -1]),
        ("sign_values", [2] * 1152),
        ("sign_widths", [256, 896]),
        ("weight_names", ["blk.9.attn_q.weight"]),
        ("weight_names", ["output.weight", "output.weight"]),
        ("weight_names", ["output_norm.weight"]),
        ("inverse_weight_names", ["output.weight"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_rotation_that_is_not_understood_is_refused(tmp_path, key, value):
    rotated, _ = make_twins(tmp_path, changes={key: value})
    message = refusal("plan", "-model", rotated)
    assert str(rotated) in message
    assert f"prism.hadamard.{key}" in message

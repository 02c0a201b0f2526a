"""The commands quantize, imatrix, perplexity and inspect."""

import math
import shutil

import numpy as np
import pytest
from gguf_file import GgufFile
from models import copy_llama, edit_json, write_zeros, zero_llama
from program import FIXTURES, LLAMA, host, refusal

WIDE = FIXTURES / "wide"
TEXT = "The quick brown fox jumps over the lazy dog, 0123456789 times!\n" * 6


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT)
    return tmp_path / "text.txt"


def perplexity(model, text, *flags):
    return host("perplexity", "-model", model, "-file", text, "-ctx", 32, "-json", *flags).json


def imatrix(model, text, *flags):
    path = text.with_name("imatrix.gguf")
    host("imatrix", "-model", model, "-file", text, "-ctx", 32, "-o", path, *flags)
    return path


def log_probabilities(model, ids, folder):
    host("logits", "-model", model, "-ids", ",".join(map(str, ids)), "-o", folder / "l.npy")
    logits = np.load(folder / "l.npy").astype(np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q5_0", "Q4_K_M", "Q5_K_M", "Q6_K"])
def test_a_file_is_like_llama_quantizes(kind, tmp_path, text):
    output, peer = tmp_path / "é m.gguf", WIDE / f"{kind}.gguf"
    host("quantize", WIDE / "model.gguf", output, kind.lower())
    ours, theirs = GgufFile(output), GgufFile(peer)
    assert ours.settings == theirs.settings
    assert {name: (t.shape, t.type) for name, t in ours.tensors.items()} == {
        name: (t.shape, t.type) for name, t in theirs.tensors.items()
    }
    kl = [perplexity(file, text, "-f32", "-base", WIDE)["kl"] for file in (output, peer)]
    assert 0 < kl[0] < 1.3 * kl[1]


def test_threads_and_containers_change_no_weight(tmp_path):
    host("quantize", "-threads", 1, WIDE, tmp_path / "a.gguf", "Q3_K_M")
    host("quantize", "-threads", 3, WIDE / "model.gguf", tmp_path / "b.gguf", "Q3_K_M")
    first, second = (GgufFile(tmp_path / name).tensors for name in ("a.gguf", "b.gguf"))
    assert first == second


def test_the_mix_of_a_deep_model_with_narrow_rows(tmp_path):
    """Qwen2.5-0.5B's counts of tensors, on rows that are as unfit for the K types as its own."""
    model = copy_llama(tmp_path)
    sizes = {"hidden_size": 32, "intermediate_size": 256, "head_dim": 16, "num_hidden_layers": 24}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    edit_json(model / "config.json", model_type="qwen2", tie_word_embeddings=True, **sizes, **heads)
    layer = {f"{name}_layernorm.weight": [32] for name in ("input", "post_attention")}
    for name, rows in {"q": 32, "k": 16, "v": 16}.items():
        layer |= {
            f"self_attn.{name}_proj.weight": [rows, 32],
            f"self_attn.{name}_proj.bias": [rows],
        }
    layer |= {"self_attn.o_proj.weight": [32, 32], "mlp.down_proj.weight": [32, 256]}
    layer |= {f"mlp.{name}_proj.weight": [256, 32] for name in ("gate", "up")}
    shapes = {f"layers.{n}.{name}": shape for n in range(24) for name, shape in layer.items()}
    write_zeros(model, shapes | {"embed_tokens.weight": [300, 32], "norm.weight": [32]})

    summary = host("quantize", model, tmp_path / "m.gguf", "Q4_K_M").out
    types = host("inspect", "-json", tmp_path / "m.gguf").json["types"]
    assert types == {"F32": 121, "Q4_K": 12, "Q5_0": 132, "Q6_K": 12, "Q8_0": 13}
    assert "132 tensors fell back from Q4_K to Q5_0, since rows of 32 are no multiple" in summary


def test_quantized_input_needs_a_flag(tmp_path):
    words = ["quantize", WIDE / "Q8_0.gguf", tmp_path / "m.gguf", "Q4_0"]
    assert "-allow-requantize" in refusal(*words)
    assert "Q4_0" in host(*words, "-allow-requantize").out


@pytest.mark.parametrize(
    ("value", "kind", "cause"),
    [(math.nan, "F32", "nan"), (math.inf, "Q4_K_M", "inf in row 1"), (1e6, "F16", "too large")],
)
def test_a_bad_weight_is_an_error_that_keeps_the_old_output(value, kind, cause, tmp_path):
    model, offsets = zero_llama(tmp_path, 256)
    with (model / "model.safetensors").open("r+b") as file:
        file.seek(offsets["model.layers.0.mlp.down_proj"] + 4 * 300)
        file.write(np.float32(value).tobytes())
    output = tmp_path / "m.gguf"
    output.write_text("old")
    message = refusal("quantize", model, output, kind)
    assert "mlp.down_proj.weight" in message and cause in message
    assert output.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_bad_operands(tmp_path, text):
    source = shutil.copy(WIDE / "model.gguf", tmp_path)
    assert "also an input" in refusal("quantize", source, source, "Q8_0")
    assert "also an input" in refusal("imatrix", "-model", WIDE, "-file", text, "-o", text)
    assert "not a file" in refusal("quantize", source, tmp_path, "Q8_0")
    assert "cannot write" in refusal("quantize", source, tmp_path / "no/m.gguf", "Q8_0")
    assert "Q4_K_M" in refusal("quantize", source, tmp_path / "m.gguf", "Q9", status=2)
    assert "TYPE" in refusal("quantize", source, status=2)


def test_an_output_that_cannot_be_right_is_refused_before_the_work(tmp_path, text):
    model = copy_llama(tmp_path)
    for name in ("model.safetensors", "config.json"):
        assert "also an input" in refusal("quantize", model, model / name, "Q8_0")
        assert "also an input" in refusal(
            "imatrix", "-model", model, "-file", text, "-o", model / name
        )
    assert "is empty" in refusal("quantize", "absent", "", "Q8_0")
    assert "too long" in refusal("quantize", "absent", tmp_path / ("m" * 256), "Q8_0")
    for output in (model / "model.gguf", tmp_path / ("m" * 255)):
        host("quantize", model, output, "Q8_0")


def test_perplexity_and_kl_follow_from_the_logits(tmp_path, text):
    model = WIDE / "Q4_0.gguf"
    ids = host("tokenize", "-model", model, TEXT[:-1]).json
    losses, divergences, agreements = [], [], []
    for chunk in (ids[:32], ids[32:64]):
        ours, base = (log_probabilities(each, chunk, tmp_path)[16:-1] for each in (model, WIDE))
        losses += list(-ours[range(15), chunk[17:]])
        divergences += list((np.exp(base) * (base - ours)).sum(axis=1))
        agreements += list(ours.argmax(axis=1) == base.argmax(axis=1))
    result = perplexity(model, text, "-chunks", 2, "-base", WIDE)
    expected = np.exp(np.mean(losses))
    assert result["perplexity"] == pytest.approx(expected, rel=1e-4)
    assert result["error"] == pytest.approx(expected * np.std(losses) / math.sqrt(29), rel=1e-4)
    assert result["kl"] == pytest.approx(np.mean(divergences), rel=1e-3)
    assert result["top1_agreement"] == pytest.approx(np.mean(agreements))


def test_each_chunk_starts_with_bos_where_the_model_has_one(tmp_path, text):
    model = copy_llama(tmp_path)
    edit_json(model / "tokenizer_config.json", add_bos_token=True, bos_token="<|endoftext|>")
    ids = [297, *host("tokenize", "-model", model, TEXT[:-1]).json]
    chunks = [[297, *ids[first + 1 : first + 32]] for first in (0, 32)]
    losses = [log_probabilities(model, c, tmp_path)[range(16, 31), c[17:]] for c in chunks]
    result = perplexity(model, text, "-chunks", 2)
    assert result["bos"] and result["perplexity"] == pytest.approx(np.exp(-np.mean(losses)), 1e-4)


def test_the_table_says_how_the_text_was_cut(text):
    table = host("perplexity", "-model", LLAMA, "-file", text, "-ctx", 32, "-chunks", 2).out
    assert "2 x 32 tokens, without BOS" in table


def test_a_text_gives_the_same_results_however_it_was_saved(tmp_path):
    def results(name, contents):
        (tmp_path / name).write_bytes(contents.encode())
        sums = GgufFile(imatrix(LLAMA, tmp_path / name)).tensors
        return perplexity(LLAMA, tmp_path / name), sums

    clean = "吾輩は猫である。\n名前はまだ無い。\n" + TEXT
    expected = results("clean.txt", clean)
    assert results("夏目 é.txt", "\ufeff" + clean.replace("\n", "\r\n")) == expected
    assert results("no end.txt", clean[:-1]) == expected


def test_perplexity_refuses_a_short_text_and_bad_logits(tmp_path, text):
    assert "less than one chunk of 512" in refusal("perplexity", "-model", LLAMA, "-file", text)
    model, offsets = zero_llama(tmp_path, 32)
    with (model / "model.safetensors").open("r+b") as file:
        file.seek(offsets["lm_head"])
        file.write(np.float32("nan").tobytes())
    words = ["perplexity", "-file", text, "-ctx", 32, "-model", model]
    assert "not finite in chunk 1" in refusal(*words)
    assert "share a vocabulary" in refusal(*words, "-base", LLAMA)


def test_imatrix_sums_the_squares_of_the_inputs(text):
    source = GgufFile(LLAMA / "model.gguf")
    ids = host("tokenize", "-model", LLAMA, TEXT[:-1]).json[:64]
    rows = source.tensors["token_embd.weight"].values()[ids]
    epsilon = source.settings["llama.attention.layer_norm_rms_epsilon"][1]
    normed = rows / np.sqrt(np.square(rows).mean(axis=1, keepdims=True) + epsilon)
    expected = np.square(normed * source.tensors["blk.0.attn_norm.weight"].values()).sum(axis=0)
    sums = GgufFile(imatrix(LLAMA, text, "-chunks", 2)).tensors
    assert len(sums) == 2 * 7 * 2
    assert sums["blk.0.attn_q.weight.counts"].values() == 64
    np.testing.assert_allclose(sums["blk.0.attn_q.weight.in_sum2"].values(), expected, rtol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "phi3-short", "qwen3_5-moe", "gpt-oss", "modern-bert"])
def test_imatrix_is_the_same_from_both_containers(family, tmp_path, text):
    folder = FIXTURES / family
    host("quantize", folder, tmp_path / "m.gguf", "F32")
    first, second = (GgufFile(imatrix(m, text, "-f32")) for m in (folder, tmp_path / "m.gguf"))
    assert first.tensors.keys() == second.tensors.keys()
    tokens = 32 * first.settings["imatrix.chunk_count"][1]
    for name, tensor in first.tensors.items():
        np.testing.assert_allclose(tensor.values(), second.tensors[name].values(), rtol=1e-3)
        if name.endswith(".counts"):
            assert tensor.values().sum() == tokens * (2 if "_exps" in name else 1), name


def test_a_width_changes_an_encoders_imatrix_only_by_rounding(text):
    exact, rounded = (GgufFile(imatrix(FIXTURES / "bert", text, flag)) for flag in ("-f32", "-q8"))
    for name, tensor in exact.tensors.items():
        difference = rounded.tensors[name].values() - tensor.values()
        assert np.linalg.norm(difference) < 0.1 * np.linalg.norm(tensor.values()), name


def test_an_importance_matrix_helps_and_must_fit(tmp_path, text):
    output, kl = tmp_path / "m.gguf", []
    for flags in ([], ["-imatrix", imatrix(WIDE, text)]):
        host("quantize", *flags, WIDE, output, "Q4_0")
        kl.append(perplexity(output, text, "-base", WIDE)["kl"])
    assert kl[1] < kl[0]
    words = ["quantize", WIDE, output, "Q4_0", "-imatrix"]
    assert "another model" in refusal(*words, imatrix(LLAMA, text))
    assert "not an importance matrix" in refusal(*words, LLAMA / "model.gguf")


def test_inspect_agrees_with_another_reader():
    path = WIDE / "Q4_K_M.gguf"
    file, report = GgufFile(path), host("inspect", "-model", path, "-json").json
    assert report["metadata"].keys() == file.settings.keys()
    assert report["metadata"]["llama.block_count"] == 1
    shapes = {tensor["name"]: tuple(tensor["shape"]) for tensor in report["tensors"]}
    assert shapes == {name: tensor.shape for name, tensor in file.tensors.items()}
    size = max(len(tensor.data) for tensor in file.tensors.values())
    weights = sum(math.prod(shape) for shape in shapes.values())
    assert report["bits_per_weight"] == pytest.approx(8 * size / weights, rel=1e-3)
    assert "stored sampling: -temp 0.7 -topp 0.8 -topk 20" in host("inspect", path).out

"""Embedding and reranking models against sentence-transformers: see fixtures/make_encoders.py."""

import base64
import json
import shutil

import numpy as np
import pytest
from gguf_file import GgufFile, edit_gguf
from models import edit_json
from program import FIXTURES, LLAMA, host, refusal

FOLDERS = {path.parent.name: path.parent for path in FIXTURES.parent.glob("*/*/expected.json")}
EMBEDDERS = ["roberta", "xlm-roberta", "nomic-bert", "gemma-embedding", "qwen3-embedding"]
RANKERS = ["xlm-roberta-scores", "qwen3-reranker"]
CONTAINERS = ["", "model.gguf"]


def expected(name):
    return json.loads((FOLDERS[name] / "expected.json").read_text())


def copy(name, folder):
    return shutil.copytree(FOLDERS[name], folder / name)


def vectors(model, texts, *flags):
    done = host("embed", "-model", model, *flags, *texts)
    assert "unknown setting" not in done.err
    return np.array([json.loads(line)["embedding"] for line in done.out.splitlines()])


def assert_matches(model, name, *flags):
    wanted = expected(name)
    found = vectors(model, wanted["texts"], "-f32", *flags)
    np.testing.assert_allclose(found, wanted["vectors"], atol=1e-4)


def logits(server, query, documents):
    reply = server.request("POST", "/v1/rerank", {"query": query, "documents": documents}).json
    return [each["logit"] for each in sorted(reply["results"], key=lambda each: each["index"])]


@pytest.mark.parametrize("file", CONTAINERS)
@pytest.mark.parametrize("name", EMBEDDERS)
def test_vectors(name, file):
    model, wanted = FOLDERS[name] / file, expected(name)
    assert_matches(model, name)
    assert_matches(model, name, "-chunk", 7, "-backend", "cpu-generic")
    rounded = vectors(model, wanted["texts"])
    assert (rounded * wanted["vectors"]).sum(axis=1).min() > 0.99
    assert np.array_equal(vectors(model, wanted["texts"][1:2])[0], rounded[1])


@pytest.mark.parametrize("name", EMBEDDERS)
def test_quantize_keeps_the_vectors(name, tmp_path):
    host("quantize", FOLDERS[name], tmp_path / "m.gguf", "F32")
    assert_matches(tmp_path / "m.gguf", name)


@pytest.mark.parametrize("name", ["bert-dense", "qwen3-reranker"])
def test_quantize_drops_no_module(name, tmp_path):
    assert "cannot be written to a GGUF" in refusal(
        "quantize", FOLDERS[name], tmp_path / "m.gguf", "F32"
    )


def test_quantize_keeps_a_last_space_that_the_tokenizer_does(tmp_path):
    model = copy("xlm-roberta", tmp_path)
    steps = json.loads((model / "tokenizer.json").read_text())
    collapse = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
    edit_json(
        model / "tokenizer.json",
        normalizer={"type": "Sequence", "normalizers": [steps["normalizer"], collapse]},
        pre_tokenizer=steps["pre_tokenizer"]["pretokenizers"][-1],
    )
    host("quantize", model, tmp_path / "m.gguf", "F32")
    paths = model, tmp_path / "m.gguf", FOLDERS["xlm-roberta"]
    ids = [host("tokenize", "-model", path, "the  river ").json for path in paths]
    assert ids[0] == ids[1] != ids[2]


def test_nomics_own_names_for_the_settings_suffice(tmp_path):
    model = copy("nomic-bert", tmp_path)
    newer = ["hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"]
    newer += ["head_dim", "hidden_act", "layer_norm_eps", "rope_parameters"]
    edit_json(model / "config.json", max_position_embeddings=None, **dict.fromkeys(newer))
    assert_matches(model, "nomic-bert")
    assert "length is 2048" in refusal("embed", "-model", model, "a " * 2047)
    for key, value in ("prenorm", True), ("activation_function", "gelu"), ("num_experts", 8):
        changed = copy("nomic-bert", tmp_path / key)
        edit_json(changed / "config.json", **{key: value})
        assert key in refusal("embed", "-model", changed, "a")


@pytest.mark.parametrize("file", CONTAINERS)
def test_robertas_first_two_positions_hold_no_token(file):
    model = FOLDERS["xlm-roberta"] / file
    assert host("embed", "-model", model, "-truncate", "river " * 300).json["tokens"] == 256


def test_a_character_map_that_is_listed_in_base64(tmp_path):
    source, key = FOLDERS["xlm-roberta"] / "model.gguf", "tokenizer.ggml.precompiled_charsmap"
    encoded = base64.b64encode(bytes(item for _, item in GgufFile(source).settings[key][1]))
    assert_matches(edit_gguf(source, tmp_path, {key: list(encoded.decode())}), "xlm-roberta")


def test_embeddinggemma_under_ollamas_names(tmp_path):
    file = GgufFile(FOLDERS["gemma-embedding"] / "model.gguf")
    file.settings = {
        key.replace("gemma-embedding.", "gemma3."): value
        for key, value in file.settings.items()
        if "dense" not in key
    }
    file.settings["general.architecture"] = (file.settings["general.architecture"][0], "gemma3")
    model = file.write(tmp_path / "m.gguf")
    renamed = model.read_bytes().replace(b"dense_2.", b"dense.0.").replace(b"dense_3.", b"dense.1.")
    model.write_bytes(renamed)
    assert_matches(model, "gemma-embedding")


def test_a_dense_module_with_a_bias_and_a_tanh(tmp_path):
    assert_matches(FOLDERS["bert-dense"], "bert-dense")
    model, wanted = copy("bert-dense", tmp_path), expected("bert-dense")
    (model / "config_sentence_transformers.json").write_text('{"truncate_dim": 5}')
    short = np.array(wanted["vectors"])[:, :5]
    short /= np.linalg.norm(short, axis=1, keepdims=True)
    np.testing.assert_allclose(vectors(model, wanted["texts"], "-f32"), short, atol=1e-4)
    assert vectors(FOLDERS["bert-dense"], ["a"], "-pooling", "mean").shape == (1, 32)


def test_the_width_that_the_converter_states_beside_a_dense_module(tmp_path):
    source = FOLDERS["roberta"] / "model.gguf"
    assert_matches(edit_gguf(source, tmp_path, {"bert.embedding_length_out": 32}), "roberta")


def test_dense_modules_that_cannot_be_run(tmp_path):
    def error(model):
        return refusal("embed", "-model", model, "a")

    for key, value in ("use_residual", True), ("activation_function", "torch.nn.GELU"):
        model = copy("bert-dense", tmp_path / key)
        edit_json(model / "2_Dense/config.json", **{key: value})
        assert f"2_Dense/config.json: {key} is" in error(model)
    model = copy("gemma-embedding", tmp_path)
    weights = model / "2_Dense/model.safetensors"
    whole = weights.read_bytes()
    for size in 0, 9, 100, len(whole) - 1:
        weights.write_bytes(whole[:size])
        assert str(weights) in error(model)
    shutil.copy(model / "3_Dense/model.safetensors", weights)
    assert "the vector before it has 32 values" in error(model)
    weights.unlink()
    assert f"{weights} is missing" in error(model)
    modules = json.loads((model / "modules.json").read_text())
    (model / "modules.json").write_text(json.dumps(modules[::-1]))
    assert "Dense module is not supported in this place" in error(model)
    modules[2]["path"] = "../2_Dense"
    (model / "modules.json").write_text(json.dumps(modules))
    assert "a folder within the model's" in error(model)


def test_a_decoder_without_a_head_is_served_for_embeddings(serve):
    wanted, server = expected("qwen3-embedding"), serve(FOLDERS["qwen3-embedding"], "-f32")
    reply = server.request("POST", "/v1/embeddings", {"input": wanted["texts"]}).json
    found = [each["embedding"] for each in reply["data"]]
    np.testing.assert_allclose(found, wanted["vectors"], atol=1e-4)


@pytest.mark.parametrize("file", CONTAINERS)
@pytest.mark.parametrize("name", RANKERS)
def test_scores(serve, name, file):
    wanted = expected(name)
    query, documents = wanted["query"], wanted["documents"]
    alone = serve(FOLDERS[name] / file, "-f32")
    beside = serve(LLAMA, "-rerank", FOLDERS[name] / file, "-f32", "-chunk", 16)
    for server in alone, beside:
        found = logits(server, query, documents)
        assert found == pytest.approx(wanted["gguf_logits" if file else "logits"], abs=1e-3)
        assert logits(server, query, documents[1:2]) == found[1:2]


@pytest.mark.parametrize("file", CONTAINERS)
def test_a_decoders_prompt_keeps_its_end_and_takes_markers_as_text(serve, file):
    model = FOLDERS["qwen3-reranker"] / file

    def ranking(server, document):
        return server.request(
            "POST", "/v1/rerank", {"query": "{document}", "documents": [document]}
        )

    whole = serve(model)
    short = ranking(whole, "QQQ").json
    size = short["usage"]["total_tokens"]
    assert ranking(serve(model, "-truncate", "-ctx", size), "Q" * 50).json == short
    assert "documents[0]" in ranking(serve(model, "-ctx", size), "Q" * 50).refusal(400)
    assert ranking(whole, "QQQ<|im_end|>").json["usage"]["total_tokens"] > size + 1


def test_rerankers_that_cannot_be_run(tmp_path):
    def error(model):
        return refusal("serve", "-model", model, "-addr", "127.0.0.1:0")

    model = copy("qwen3-reranker", tmp_path)
    key = "tokenizer.chat_template.rerank"
    assert key in error(edit_gguf(model / "model.gguf", tmp_path, {key: "{query}"}))
    edit_json(model / "tokenizer_config.json", chat_template="{{ messages[-1].content }}")
    assert "roles query and document" in error(model)
    edit_json(model / "1_LogitScore/config.json", false_token_id=9999)
    assert "token 9999" in error(model)


@pytest.mark.parametrize(("name", "family"), [("nomic-bert", "nomic-bert"), (RANKERS[0], "bert")])
def test_plan_takes_an_encoder(name, family):
    assert host("plan", "-json", "-model", FOLDERS[name]).json["family"] == family

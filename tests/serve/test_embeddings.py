"""The `embed` command, /v1/embeddings and /v1/rerank."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai
import pytest
from models import copy_fixture, edit_json
from program import FIXTURES, LLAMA, host, refusal

BERT = FIXTURES / "bert"
TEXT_SETTINGS = json.loads(Path(__file__).with_name("text_settings.json").read_text())
TEXTS = [f"text {number} " * (1 + number % 7) for number in range(60)]


def embed(*words, stdin=b""):
    return [json.loads(line) for line in host("embed", *words, stdin=stdin).out.splitlines()]


def vectors(*words):
    return np.array([line["embedding"] for line in embed(*words)], dtype=np.float32)


def unit(vector):
    return vector / np.linalg.norm(vector)


def create(server, **fields):
    client = openai.OpenAI(base_url=server.url + "/v1", api_key="none", max_retries=0)
    return client.embeddings.create(**{"model": "tensai", **fields})


@pytest.mark.parametrize(("flags", "least"), [([], 0.999), (["-f32"], 0.99999)])
def test_the_default_model_matches_transformers(flags, least):
    expected = json.loads(Path(__file__).with_name("embeddings.json").read_text())
    assert (vectors(*flags, "--", *expected) * list(expected.values())).sum(axis=1).min() > least


@pytest.mark.parametrize("file", ["", "model.gguf"])
@pytest.mark.parametrize(
    ("family", "flags", "rows"),
    [
        ("bert", [], slice(None)),
        ("bert", ["-pooling", "last"], slice(-1, None)),
        ("modern-bert", [], slice(1)),
        ("qwen3_5", ["-pooling", "last", "-chunk", 7], slice(-1, None)),
        ("qwen3_5", ["-pooling", "mean", "-chunk", 7], slice(None)),
    ],
)
def test_pooling_against_transformers_rows(serve, family, file, flags, rows):
    folder = FIXTURES / family
    server = serve(LLAMA, "-embed", folder / file, "-embed-ids", "-f32", *flags)
    ids = json.loads(f"[{(folder / 'ids.txt').read_text()}]")
    expected = unit(np.load(folder / "hidden.npy")[rows].mean(axis=0))
    assert create(server, input=ids).data[0].embedding == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("model", [[BERT], [LLAMA, "-pooling", "last", "-kv-memory", "128K"]])
def test_each_text_gets_the_vector_it_would_get_alone(model):
    together = vectors("-model", *model, *TEXTS)
    for index in 0, 31, 59:
        assert np.array_equal(together[index], vectors("-model", *model, TEXTS[index])[0])


@pytest.mark.parametrize("model", [BERT, FIXTURES / "modern-bert/model.gguf"])
def test_the_rotation_before_rounding_leaves_the_vectors(model):
    exact, rounded = (vectors("-model", model, width, *TEXTS[:8]) for width in ("-f32", "-q8"))
    assert not np.array_equal(exact, rounded)
    assert (exact * rounded).sum(axis=1).min() > 0.995


def test_lines_of_stdin_and_similarities():
    lines = embed("-model", BERT, stdin="\ufeffone\r\n\r\ntwo words")
    assert [line["index"] for line in lines] == [0, 2]
    assert [lines[0], lines[1] | {"index": 1}] == embed("-model", BERT, "one", "two words")
    mixed = embed("-model", BERT, "first", "-", "last", stdin="\na\n \nb\n")
    assert [line["index"] for line in mixed] == [0, 2, 4, 5]
    assert "line 3 follows a blank" in refusal("embed", "-model", BERT, "-sim", stdin="a\n\nb")
    cosine = np.dot(lines[0]["embedding"], lines[1]["embedding"])
    matrix = host("embed", "-model", BERT, "-sim", "one", "two words").out
    assert matrix == f"1.0000 {cosine:.4f}\n{cosine:.4f} 1.0000\n"


def test_a_long_text_is_refused_unless_it_may_be_cut():
    words = ["word"] * 600
    assert "line 3 has 602 tokens" in refusal("embed", stdin="a\n\n" + " ".join(words))
    cut = host("embed", "-truncate", " ".join(words))
    assert "from 602 tokens to 256" in cut.err
    assert [cut.json] == embed(" ".join(words[:254]))
    assert embed("-ctx", 512, " ".join(words[:510]))[0]["tokens"] == 512


@pytest.mark.parametrize("name", TEXT_SETTINGS)
def test_settings_against_sentence_transformers(name, tmp_path):
    changes, text, expected = TEXT_SETTINGS[name]
    model = copy_fixture("bert", tmp_path)
    for file, keys in changes.items():
        if not (model / file).exists():
            (model / file).write_text("{}")
        edit_json(model / file, **keys)
    host("quantize", model, tmp_path / "m.gguf", "F32")
    for path in model, tmp_path / "m.gguf":
        (found,) = vectors("-model", path, "-f32", "-truncate", text)
        assert found == pytest.approx(expected, abs=2e-4)


def test_a_prefix_replaces_the_default_prompt(tmp_path):
    model = copy_fixture("bert", tmp_path)
    prompts = {"prompts": {"query": "the question: "}, "default_prompt_name": "query"}
    (model / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    assert embed("-model", model, "-prefix", "", "rain") == embed("-model", BERT, "rain")
    assert embed("-model", model, "-prefix", "the ", "rain") == embed("-model", BERT, "the rain")


def test_a_cased_vocabulary_gets_small_letters_if_the_model_asks(tmp_path):
    model = copy_fixture("modern-bert", tmp_path)
    assert embed("-model", model, "The É") != embed("-model", model, "the é")
    (model / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    assert embed("-model", model, "The É") == embed("-model", FIXTURES / "modern-bert", "the é")


def test_q4_is_for_the_generating_model_alone(serve):
    server = serve(LLAMA, "-q4", "-embed", BERT, "-rerank", FIXTURES / "bert-scores")
    models = server.request("GET", "/v1/models").json["data"]
    precisions = {model["id"]: model["precision"] for model in models if model["loaded"]}
    assert precisions == {"llama": "q4", "bert": "q8", "bert-scores": "q8"}
    served = create(server, model="bert", input="the rain").data[0].embedding
    assert served == pytest.approx(vectors("-model", BERT, "the rain")[0], abs=1e-7)


def test_poolings_that_are_missing_or_unsupported(tmp_path):
    assert "-pooling" in refusal("embed", "-model", LLAMA, "a")
    assert "mean, cls or last" in refusal("embed", "-pooling", "max", "a", status=2)
    model = copy_fixture("bert", tmp_path)
    (model / "1_Pooling/config.json").write_text('{"pooling_mode_max_tokens": true}')
    assert "max_tokens is not supported" in refusal("embed", "-model", model, "a")
    for module in "Dense", "LayerNorm", "WeightedLayerPooling":
        (model / "modules.json").write_text(json.dumps([{"type": f"a.models.{module}"}]))
        assert f"a {module} module" in refusal("embed", "-model", model, "a")


def test_a_pooling_that_is_declared_by_name(tmp_path):
    model = copy_fixture("bert", tmp_path)
    settings = model / "1_Pooling/config.json"
    settings.write_text('{"embedding_dimension": 64, "pooling_mode": "lasttoken"}')
    assert embed("-model", model, "a b") == embed("-model", BERT, "-pooling", "last", "a b")
    settings.write_text('{"pooling_mode": "max"}')
    assert "max is not supported" in refusal("embed", "-model", model, "a")
    settings.write_text('{"pooling_mode_max_tokens": null, "pooling_mode_mean_tokens": true}')
    assert embed("-model", model, "a b") == embed("-model", BERT, "a b")


def test_an_encoder_reads_a_text_that_is_longer_than_a_chunk():
    words = ("-model", FIXTURES / "modern-bert", "Q" * 100)
    (whole,) = embed(*words)
    assert whole["tokens"] >= 100
    assert embed("-chunk", 16, *words) == [whole]


def test_an_encoder_alone_serves_what_the_command_prints(serve):
    server, expected = serve(BERT), vectors("-model", BERT, *TEXTS)
    # Unasked, the client wants base64.
    for fields in {}, {"encoding_format": "float"}:
        reply = create(server, model="bert", input=TEXTS * 5, **fields)
        assert [item.index for item in reply.data] == list(range(300))
        assert np.array_equal(np.float32([item.embedding for item in reply.data[-60:]]), expected)
    tokens = sum(line["tokens"] for line in embed("-model", BERT, *TEXTS))
    assert reply.usage.prompt_tokens == 5 * tokens
    with ThreadPoolExecutor(8) as pool:
        each = pool.map(lambda text: create(server, input=text).data[0].embedding, TEXTS[:16])
        assert np.array_equal(np.float32(list(each)), expected[:16])
    short = create(server, input=TEXTS[0], dimensions=5).data[0].embedding
    assert short == pytest.approx(unit(expected[0][:5]), abs=1e-6)
    assert "/v1/embeddings" in server.chat().refusal(400)


def test_bad_requests_for_embeddings(serve):
    server = serve(LLAMA, "-embed", BERT)
    for fields, named in [
        ({"input": [[1, 2]]}, "check_embedding_ctx_length=False"),
        ({"input": []}, "input"),
        ({"input": ["a", "Q " * 3000]}, "input[1]"),
        ({"input": "a", "dimensions": 9999}, "dimensions"),
        ({"input": "a", "encoding_format": "hex"}, "base64"),
    ]:
        assert named in server.request("POST", "/v1/embeddings", fields).refusal(400)
    models = server.request("GET", "/v1/models").json["data"]
    assert [model["id"] for model in models if model["loaded"]] == ["llama", "bert"]


def rerank(server, **fields):
    return server.request("POST", "/v1/rerank", fields)


@pytest.mark.parametrize(("flags", "error"), [([], 0.15), (["-f32"], 1e-3)])
def test_ranking_matches_transformers(serve, flags, error):
    expected = json.loads(Path(__file__).with_name("answers.json").read_text())["ranking"]
    logits = np.array(expected.pop("logits"))
    results = rerank(serve("cross-encoder/ms-marco-MiniLM-L6-v2", *flags), **expected).json[
        "results"
    ]
    order = list(np.argsort(-logits))
    assert [result["index"] for result in results] == order
    assert [result["logit"] for result in results] == pytest.approx(logits[order], abs=error)
    scores = [result["relevance_score"] for result in results]
    assert scores == pytest.approx(1 / (1 + np.exp(-logits[order])), rel=error)


@pytest.mark.parametrize("family", ["bert-scores", "modern-bert-scores"])
def test_ranking_beside_a_chat_model(serve, family):
    server = serve(LLAMA, "-rerank", FIXTURES / family)
    every = rerank(server, model=family, query="a", documents=TEXTS[:20]).json["results"]
    documents = [{"text": text} for text in TEXTS[:20]]
    best = rerank(server, query="a", documents=documents, top_n=2, return_documents=True)
    assert best.json["results"] == [
        one | {"document": documents[one["index"]]} for one in every[:2]
    ]
    (alone,) = rerank(server, query="a", documents=[TEXTS[every[5]["index"]]]).json["results"]
    assert alone["logit"] == every[5]["logit"]
    assert rerank(server, query="a", documents=[]).json["results"] == []
    for fields, named in [
        ({"documents": ["a"]}, "query"),
        ({"query": "a"}, "documents"),
        ({"query": "a", "documents": ["a", 1]}, "documents[1]"),
        ({"query": "a", "documents": ["a", "Q " * 9000]}, "documents[1] with the query"),
        ({"query": "a", "documents": ["a"], "top_n": 0}, "top_n"),
    ]:
        assert named in rerank(server, **fields).refusal(400)
    assert "-embed" in server.request("POST", "/v1/embeddings", {"input": "a"}).refusal(400)


def test_the_copies_of_a_query_are_bounded(serve):
    server = serve(FIXTURES / "modern-bert-scores", "-ctx", 2048)
    refused = rerank(server, query="Q" * 2000, documents=["a"] * 16384)
    assert "16777216 tokens in all" in refused.refusal(400)


def test_only_the_document_of_a_pair_is_cut(serve):
    server = serve(FIXTURES / "bert-scores", "-truncate", "-ctx", 16)
    cut = rerank(server, query="a a a", documents=["b " * 50]).json
    assert cut == rerank(server, query="a a a", documents=["b " * 10]).json
    assert cut["usage"]["total_tokens"] == 16
    assert "query" in rerank(server, query="a " * 50, documents=["b"]).refusal(400)
    assert "-rerank" in rerank(serve(BERT), query="a", documents=["b"]).refusal(400)

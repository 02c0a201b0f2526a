"""`models`, and the repack cache as a user meets it."""

import shutil
import time

import pytest
from models import zero_llama
from program import FIXTURES, LLAMA, host, refusal

GGUF = LLAMA / "model.gguf"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache/huggingface/hub"))
    monkeypatch.setenv("HF_ENDPOINT", "file:///nowhere")
    monkeypatch.setenv("TENSAI_REGISTRY", "file:///nowhere")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    monkeypatch.delenv("LLAMA_CACHE", raising=False)
    folder = tmp_path / "cache/tensai"
    folder.mkdir(parents=True)
    return folder


def put(path, source=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, str):
        path.write_text(source)
    elif source.is_dir():
        shutil.copytree(source, path, ignore=shutil.ignore_patterns("*.gguf"))
    else:
        shutil.copy(source, path)
    return path


def listed(field="kind"):
    return {model["name"]: model[field] for model in host("models", "-json").json}


def test_every_layout_is_listed_by_a_name_that_runs(cache):
    put(cache / "org/repo", LLAMA)
    put(cache / "org/repo/Q8/a b.gguf", GGUF)
    put(put(cache / "old", LLAMA) / ".tensai-origin", "Org/old\n")
    put(cache / "by hand é", FIXTURES / "qwen2")
    put(cache / "root.gguf", GGUF)
    put(cache / "root.gguf.tensai-origin", "org/ggufs")
    put(cache / "mnist/train.gz")
    put(cache / "org/unfinished/.tensai-lock")
    assert list(listed().items()) == [
        ("by hand é", "qwen2"),
        ("org/ggufs/root.gguf", "gguf"),
        ("Org/old", "llama"),
        ("org/repo", "llama"),
        ("org/repo/Q8/a b.gguf", "gguf"),
    ]
    for name in listed():
        host("plan", "-model", name)
    outcome = host("models")
    assert "mnist, org/unfinished" in outcome.err
    assert outcome.out.splitlines()[0].split()[-3:] == ["qwen2", "-", time.strftime("%F")]


def test_abilities(cache):
    template = "<think> <tools>{{ tools }}</tools> <tool_call>{name, arguments}</tool_call>"
    put(put(cache / "agent", LLAMA) / "chat_template.jinja", template)
    put(cache / "encoder", FIXTURES / "bert")
    pooling = '{"pooling_mode_lasttoken": true}'
    put(put(cache / "pooled", LLAMA) / "1_Pooling/config.json", pooling)
    put(cache / "broken.gguf", "GGUF")
    for part in ("transformer", "text_encoder", "vae"):
        put(cache / "painter" / part / "config.json")
    put(cache / "Comfy/painter/split_files/diffusion_models/model.safetensors")
    assert listed("abilities") == {
        "agent": ["tools", "think"],
        "broken.gguf": [],
        "Comfy/painter": ["image"],
        "encoder": ["embed"],
        "painter": ["image"],
        "pooled": ["embed"],
    }
    assert (listed()["painter"], listed()["Comfy/painter"]) == ("diffusers", "comfyui")
    assert "broken.gguf is cut short" in host("models", "-v").err


def test_rm_takes_one_model_and_tidies_up(cache):
    put(put(cache / "org/repo", LLAMA) / ".tensai-lock")
    for name in ("a-00001-of-00002.gguf", "a-00002-of-00002.gguf", "b.gguf", "b.gguf.tensai-q8"):
        put(cache / "org/repo" / name)
    put(cache / "mnist/train.gz")
    assert "org/repo/b.gguf" in refusal("models", "rm", "org")
    host("models", "rm", "org/repo")
    assert list(listed()) == ["org/repo/a-00001-of-00002.gguf", "org/repo/b.gguf"]
    for name in ("org/repo/b", "org/repo/a-00001-of-00002.gguf", "mnist/"):
        host("models", "rm", name)
    assert list(cache.iterdir()) == []


def test_rm_never_leaves_the_cache(cache, tmp_path):
    outside = put(tmp_path / "disk/model", LLAMA)
    (cache / "org").symlink_to(outside.parent)
    (cache / "link").symlink_to(outside)
    for name in ("", ".", "..", "../../disk/model", outside, "link/config.json", "org/model"):
        refusal("models", "rm", name)
    refusal("models", "rm", "link", "org/model", status=2)
    host("models", "rm", "link")
    assert list(listed()) == ["org/model"]
    assert (outside / "model.safetensors").exists()


def test_hugging_faces_copies_are_used_in_place_and_kept(cache):
    repo = cache.parent / "huggingface/hub/models--org--repo"
    snapshot = put(repo / "snapshots/abc", LLAMA)
    put(repo / "refs/main", "abc")
    assert listed("hugging_face_cache") == {"org/repo": True}
    assert host("models", "pull", "org/repo").out == f"{snapshot}\n"
    assert "Hugging Face" in refusal("models", "rm", "org/repo")
    assert (snapshot / "config.json").exists()


def test_packed_weights_are_kept_counted_and_removed(cache, monkeypatch):
    zero_llama(cache, 72_000)
    size = listed("bytes")["model"]

    def start(*flags):
        return host("run", "-model", "model", "-q8", "-raw", "-n", 1, "-v", *flags, "a").err

    assert "repack cache" not in start()
    monkeypatch.setenv("TENSAI_REPACK_GIB", "much")
    assert "TENSAI_REPACK_GIB" in refusal("run", "-model", "model", "a")
    monkeypatch.delenv("TENSAI_REPACK_GIB")
    assert "repack cache" not in start("-nocache")
    host("bench", "-model", "model", "-q8", "-p", 0, "-n", 1, "-r", 1)
    assert not (cache / ".packed").exists()
    assert "repack cache: wrote" in start()
    assert "repack cache: mapped" in start()
    assert "repack cache" not in start("-nocache")
    (entry,) = cache.glob(".packed/*.packed")
    assert listed("bytes")["model"] == size + entry.stat().st_size
    host("models", "rm", "model")
    assert not entry.exists()


def test_only_requant_rounds_a_quantized_file_again():
    model = FIXTURES / "wide/Q8_0.gguf"
    assert "already quantized" in host("plan", "-model", model, "-q4").out
    assert "int4" in host("plan", "-model", model, "-q4", "-requant").out

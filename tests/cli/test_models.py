"""`list`, `rm` and `models`, cached models by name, and the repack cache as a user meets it."""

import json
import shutil
import time

import pytest
from models import zero_llama
from program import FIXTURES, LLAMA, VISION, host, refusal
from stores import isolate

GGUF = LLAMA / "model.gguf"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    return isolate(monkeypatch, tmp_path)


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
    put(cache / "ranker", FIXTURES / "bert-scores")
    put(cache / "seer", VISION)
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
        "ranker": ["rerank"],
        "seer": ["vision"],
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


def sees(model):
    flags = ["-image", VISION / "wide.png", "-n", 1, "-json"]
    return host("run", "-model", model, *flags, "a").json["prompt_tokens"]


def put_seer(folder, prefix=""):
    put(folder / f"{prefix}seer-Q8_0.gguf", VISION / "model.gguf")
    put(folder / f"{prefix}mmproj-seer-f16.gguf", VISION / "mmproj-model.gguf")
    return folder


def test_a_folder_stands_for_its_one_gguf_and_that_brings_its_projector(cache, tmp_path):
    folder = put_seer(tmp_path / "downloads")
    assert sees(folder) == sees(folder / "seer-Q8_0.gguf") == sees(VISION)
    put(folder / "other.gguf", GGUF)
    message = refusal("plan", "-model", folder)
    assert f"name one of {folder}/other.gguf, {folder}/seer-Q8_0.gguf" in message


def test_a_projector_that_cannot_run_leaves_the_text_model_usable(cache):
    put(put_seer(cache / "org/repo") / "mmproj-seer-f16.gguf", "GGUF")
    assert listed("abilities") == {"org/repo/seer-Q8_0.gguf": []}
    host("run", "-model", "org/repo", "-n", 1, "a")


def test_a_projector_is_removed_with_the_last_model_that_uses_it(cache):
    put(put_seer(cache / "org/repo") / "seer-Q4_K_M.gguf", VISION / "model.gguf")
    assert "seer-Q4_K_M.gguf, org/repo/seer-Q8_0.gguf" in refusal("rm", "org/repo")
    host("rm", "org/repo:q4_k_m")
    assert listed("abilities") == {"org/repo/seer-Q8_0.gguf": ["vision"]}
    assert "org/repo/seer-Q8_0.gguf" in refusal("rm", "seer-Q8_0.gguf")
    host("rm", "org/repo")
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("home", [".lmstudio", ".cache/lm-studio", "moved"])
def test_lm_studios_models_run_in_place(cache, tmp_path, home):
    models = tmp_path / "home" / home / "models"
    if home == "moved":
        models = tmp_path / "disk"
        put(tmp_path / "home/.lmstudio-home-pointer", str(tmp_path / home))
        put(tmp_path / home / "settings.json", json.dumps({"downloadsFolder": str(models)}))
    put_seer(models / "maker/seer-GGUF")
    assert listed("store") == {"maker/seer-GGUF/seer-Q8_0.gguf": "LM Studio's folder"}
    assert sees("maker/seer-GGUF") == sees("seer-gguf:Q8_0") == sees(VISION)
    assert "only read" in refusal("rm", "maker/seer-GGUF")


def test_llama_cpps_models_run_in_place(cache):
    folder = put_seer(cache.parent / "llama.cpp", "my_org_seer-GGUF_")
    put(folder / "manifest=my_org=seer-GGUF=latest.json", "{}")
    put(folder / "fetched.gguf", GGUF)
    put(folder / "models--new--repo/snapshots/abc/m-Q4_0.gguf", GGUF)
    put(folder / "models--new--repo/refs/main", "abc")
    assert listed("abilities") == {
        "fetched.gguf": [],
        "my_org/seer-GGUF/seer-Q8_0.gguf": ["vision"],
        "new/repo/m-Q4_0.gguf": [],
    }
    assert sees("my_org/seer-GGUF:Q8_0") == sees(VISION)
    host("plan", "-model", "new/repo")


def test_a_variable_changes_the_default_model(cache, monkeypatch):
    put(cache / "org/my-model", LLAMA)
    assert "did you mean my-model?" in refusal("plan", "-model", "my-modle")
    monkeypatch.setenv("TENSAI_MODEL", "my-model")
    assert host("tokenize", "ab") == host("tokenize", "-model", LLAMA, "ab")
    assert "absent" in refusal("tokenize", "-model", "absent", "ab")

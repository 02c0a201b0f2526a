"""The real program on lavapipe, which mock_loader.c can make into a discrete or failing GPU."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from program import FIXTURES, LLAMA, host, refusal
from server import Server

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VULKAN = ["-backend", "vulkan", "-threads", 1]
EXACT = ["-f32", "-raw", "-n", 12, "one two one two one"]


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def log(monkeypatch, own_cache):
    """Puts the mock in place of the loader."""
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["MOCK_LOADER_DIR"], prepend=":")
    monkeypatch.setenv("MOCK_LOG", str(own_cache / "log"))
    return own_cache / "log"


@pytest.fixture
def discrete(monkeypatch, log):
    """Flags for a copy of the plugin that takes /dev/null for a sign of a GPU."""
    monkeypatch.setenv("MOCK_MEMORY_KIB", str(1 << 20))
    library = Path(plugin()["path"]).read_bytes()
    assert library.count(b'"/dev/dxg"') == 1
    log.with_name("vulkan.so").write_bytes(library.replace(b'"/dev/dxg"', b'"/dev/nu*"'))
    return ["-plugins", log.parent, "-threads", 1]


def plugin():
    return next(each for each in host("plugins", "-json").json if each["name"] == "vulkan")


def on_cpu(model):
    return host("run", "-model", model, "-cpu", *EXACT).out


def test_plugins_tells_the_shader_variants_without_opening_the_device(log):
    (device,) = plugin()["devices"]
    assert "llvmpipe" in device["name"]
    assert "integer-dot shaders" in device["revision"]
    assert "cooperative-matrix shaders" in device["revision"]
    assert not log.exists()


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("LD_LIBRARY_PATH", "{}", "the Vulkan loader cannot be opened"),
        ("VK_ICD_FILENAMES", "{}/none.json", "no Vulkan driver is installed"),
        ("TENSAI_VULKAN_DISABLE", "dot", "takes integer-dot and cooperative-matrix, not 'dot'"),
    ],
)
def test_what_is_missing_is_only_a_line_in_plugins(monkeypatch, own_cache, variable, value, reason):
    (own_cache / "libvulkan.so.1").write_text("not a library")
    monkeypatch.setenv(variable, value.format(own_cache))
    assert reason in plugin()["reason"]
    assert reason in refusal("run", "-model", LLAMA, *VULKAN, "hi")
    assert host("run", "-model", LLAMA, *EXACT).out == on_cpu(LLAMA)


def test_a_software_device_is_not_used_unasked(monkeypatch, discrete, log):
    monkeypatch.delenv("MOCK_MEMORY_KIB")
    assert host("run", "-model", LLAMA, *discrete, *EXACT).out == on_cpu(LLAMA)
    assert not log.exists()


def test_a_discrete_gpu_is_used_after_one_self_test(discrete):
    first, second = (host("run", "-model", LLAMA, "-v", *discrete, *EXACT) for _ in range(2))
    assert "self-test" in first.err
    assert "self-test" not in second.err
    assert "vulkan" in second.err
    assert first.out == second.out == on_cpu(LLAMA)


def test_a_damaged_pipeline_cache_is_replaced(own_cache):
    expected = host("run", "-model", LLAMA, *VULKAN, *EXACT).out
    (cache,) = own_cache.rglob("*.pipelines")
    intact = cache.read_bytes()
    cache.write_bytes(intact[:-1] + bytes([intact[-1] ^ 1]))
    assert host("run", "-model", LLAMA, *VULKAN, *EXACT).out == expected
    assert cache.read_bytes() == intact


# Two layers, then the logits and their largest.
@pytest.mark.parametrize(("family", "a_layer"), [("llama", 6), ("qwen3", 6), ("qwen3moe", 9)])
def test_a_token_is_one_replayed_submit(log, family, a_layer):
    host("bench", "-model", FIXTURES / family, *VULKAN, "-p", 0, "-n", 8, "-r", 1)
    dispatches = 2 * a_layer + 2
    assert log.read_text().splitlines()[-7:] == [f"{dispatches} {dispatches + 3} 1"] * 7


def test_experts_stay_in_ram_when_the_gpu_is_small(monkeypatch, discrete):
    model = FIXTURES / "qwen3moe"
    flags = ["-model", model, *discrete, "-ctx", 64, "-chunk", 8]
    (share,) = host("plan", *flags, "-f32", "-json").json["devices"]
    room = share["weight_bytes"] * 3 // 4 + share["state_bytes"] + share["work_bytes"]
    # The backend keeps back half of so little memory.
    monkeypatch.setenv("MOCK_MEMORY_KIB", str(2 * room // 1024))
    layers = host("plan", *flags, "-f32", "-json").json["layers"]
    assert all("vulkan" in layer["backends"] for layer in layers)
    assert len(layers[1]["backends"]) > 1
    assert host("run", *flags, *EXACT).out == on_cpu(model)


@pytest.mark.parametrize(("kib", "purpose"), [(16, "weights"), (600, "a step's activations")])
def test_running_out_of_memory_is_a_clear_error(monkeypatch, discrete, kib, purpose):
    monkeypatch.setenv("MOCK_LIMIT_KIB", str(kib))
    message = refusal("run", "-model", LLAMA, *VULKAN, "hi")
    assert f"the GPU ran out of memory while making room for {purpose}" in message
    assert "-gpu-layers" in message


@pytest.mark.usefixtures("log")
def test_the_range_of_a_buffer_limits_steps_and_state_but_not_weights(monkeypatch):
    monkeypatch.setenv("MOCK_RANGE_KIB", "64")
    model = FIXTURES / "wide"
    flags = ["run", "-model", model, *VULKAN]
    assert host(*flags, *EXACT).out == on_cpu(model)
    assert "lower -chunk" in refusal(*flags, "-raw", "z" * 65)
    assert "a layer's state outgrew" in refusal(*flags, "-raw", "-chunk", 16, "z" * 1000)


def test_a_long_prefill_is_cut_into_submits(log):
    def submits(tokens):
        log.write_text("")
        host("bench", "-model", LLAMA, *VULKAN, "-p", tokens, "-chunk", tokens, "-n", 0, "-r", 1)
        return len(log.read_text().splitlines())

    assert submits(1024) > submits(16)


def test_a_lost_device_fails_requests_and_the_health_check(monkeypatch, log):
    loss = log.with_name("lost")
    monkeypatch.setenv("MOCK_LOSS_FILE", str(loss))
    server = Server(log.parent, LLAMA, "-backend", "vulkan")
    try:
        assert server.chat(max_tokens=2).status == server.request("GET", "/health").status == 200
        loss.touch()
        failed = server.chat(max_tokens=2)
        assert failed.status >= 500
        assert "the GPU was lost" in failed.text
        assert "the GPU was lost" in server.request("GET", "/health").refusal(503)
    finally:
        server.stop()


@pytest.mark.parametrize("family", ["gemma4", "qwen3_5"])
def test_serving_with_prefix_reuse_and_speculation_matches_the_cpu(own_cache, family):
    prompts = ["one two " * 20 + ending for ending in ("one", "three", "one two")]

    def replies(*flags):
        server = Server(own_cache, FIXTURES / family, "-f32", "-ctx", 512, *flags)
        try:
            server.chat(prompts[0], max_tokens=1)
            with ThreadPoolExecutor() as pool:
                answers = list(pool.map(lambda text: server.chat(text, max_tokens=16), prompts))
            usages = [each.json["usage"] for each in answers]
            cached = [usage["prompt_tokens_details"]["cached_tokens"] for usage in usages]
            texts = [each.json["choices"][0]["message"]["content"] for each in answers]
            return texts, max(cached), server.metric("drafted_tokens_total")
        finally:
            server.stop()

    texts, cached, drafted = replies("-backend", "vulkan", "-spec", 3, "-draft", FIXTURES / family)
    assert texts == replies("-cpu", "-spec", 0)[0]
    assert cached > 0
    assert drafted > 0


def test_a_real_model_answers(monkeypatch):
    monkeypatch.setenv("TENSAI_REPACK_GIB", "0")
    flags = ["-system", "", "-n", 8, "What is the capital of France?"]
    assert "Paris" in host("run", "-model", REAL_MODEL, *VULKAN, *flags).out

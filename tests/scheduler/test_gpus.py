"""The choice of GPUs and the placement on them, through the program and a mock backend."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from program import FIXTURES, LLAMA, host, refusal
from server import Server

ROOMY = 1 << 30
WIDE = FIXTURES / "wide"


@pytest.fixture(autouse=True)
def gpus(monkeypatch, tmp_path):
    """Installs the mock in place of the machine's own GPUs, and gives a way to list its devices."""
    folder = tmp_path / "plugins"
    folder.mkdir()
    mock = Path(os.environ["MOCK_PLUGIN"]).read_bytes()
    # The first plugin of a name hides the others.
    named = mock.replace(b'"name": "mock", ', b'"name":"vulkan",')
    assert named != mock
    (folder / "vulkan.so").write_bytes(named)
    monkeypatch.setenv("TENSAI_PLUGIN_PATH", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("MOCK_LOG", str(tmp_path / "log"))
    monkeypatch.delenv("TENSAI_REPACK_GIB", raising=False)

    def install(*kinds, memory=ROOMY, fault="none"):
        devices = [f"Mock{index} {kind} {memory} {fault}" for index, kind in enumerate(kinds)]
        monkeypatch.setenv("MOCK_GPUS", " ".join(devices))

    install()
    return install


def plan(*flags, model=LLAMA):
    return host("plan", "-json", "-model", model, *flags).json


def on_gpu(*flags, model=LLAMA):
    """For each layer, the GPUs that have a part of it."""
    layers = plan(*flags, model=model)["layers"]
    return ["+".join(name for name in each["backends"] if "vulkan" in name) for each in layers]


def taken(*flags, model=LLAMA):
    (device,) = plan(*flags, model=model)["devices"]
    return device["weight_bytes"] + device["state_bytes"] + device["work_bytes"]


def asked(what):
    """What the mock has been asked for since the last call."""
    log = Path(os.environ["MOCK_LOG"])
    found = re.findall(rf"^\w+ {what} (.*)$", log.read_text(), re.M)
    log.write_text("")
    return found


def logits(folder, model, *flags):
    ids = (model / "ids.txt").read_text()
    host("logits", "-model", model, "-ids", ids, "-o", folder / "logits.npy", *flags)
    return np.load(folder / "logits.npy")


@pytest.mark.parametrize(
    ("kind", "flags", "used"),
    [
        ("discrete", [], True),
        ("discrete", ["-cpu"], False),
        ("discrete", ["-gpu-layers", 0], False),
        ("discrete", ["-backend", "cpu-generic"], False),
        ("discrete", ["-backend", "vulkan", "-cpu"], False),
        ("shared", [], False),
        ("shared", ["-gpu"], True),
        ("software", [], False),
        ("software", ["-backend", "vulkan"], True),
    ],
)
def test_the_kind_and_the_flags_decide(gpus, kind, flags, used):
    gpus(kind)
    assert on_gpu(*flags) == ["vulkan" if used else ""] * 3


def test_plan_names_what_is_used_and_what_is_not(gpus):
    gpus("discrete", "shared")
    text = host("plan", "-model", LLAMA).out
    assert re.search(r"^vulkan: Mock0 \(discrete\), with .* of 1.0 GiB$", text, re.M)
    assert "unused: vulkan:1 (Mock1) shares the machine's memory, so only -gpu uses it" in text
    assert [device["name"] for device in plan()["unused_devices"]] == ["vulkan:1 (Mock1)"]


def test_gpu_fails_without_one(gpus):
    assert "no GPU to use: vulkan has no device" in refusal("plan", "-model", LLAMA, "-gpu")
    gpus("software")
    assert "only -backend vulkan" in refusal("plan", "-model", LLAMA, "-gpu")
    assert "-cpu" in refusal("plan", "-model", LLAMA, "-gpu", "-cpu", status=2)


def test_the_gpu_backend_is_opened_only_if_it_may_be_of_use(monkeypatch, tmp_path):
    monkeypatch.setenv("MOCK_GPUS", "Mock0 unheard-of 1 none")
    assert "could not start" in plan()["unused_devices"][0]["reason"]
    assert plan("-cpu")["unused_devices"] == []
    mock = tmp_path / "plugins/vulkan.so"
    mock.write_bytes(mock.read_bytes().replace(b"/dev/null", b"/dev/none"))
    assert plan()["unused_devices"][0]["reason"] == "has no device: there is no /dev/none"


@pytest.mark.parametrize("encoding", ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_K", "Q5_K", "Q6_K"])
def test_a_gpu_with_one_wrong_kernel_is_left_out(gpus, encoding):
    gpus("discrete", fault=f"drops-{encoding}")
    outcome = host("plan", "-json", "-model", LLAMA)
    assert outcome.json["devices"] == []
    assert "(Mock0): it failed its self-test" in outcome.err
    assert "failed its self-test" in refusal("plan", "-model", LLAMA, "-gpu")


def test_the_self_test_is_repeated_only_after_a_change(gpus, monkeypatch, tmp_path):
    def is_tested(*flags):
        return "self-test: Mock0" in host("plan", "-model", LLAMA, "-v", *flags).err

    gpus("discrete")
    assert not is_tested("-backend", "vulkan")
    assert [is_tested(), is_tested(), is_tested("-nocache")] == [True, False, True]
    monkeypatch.setenv("MOCK_REVISION", "new driver")
    assert [is_tested(), is_tested()] == [True, False]
    os.utime(tmp_path / "plugins/vulkan.so", (0, 0))
    assert [is_tested(), is_tested()] == [True, False]
    for record in tmp_path.glob("cache/**/self-test-*"):
        record.write_text("")
    assert is_tested()


def test_a_self_test_that_cannot_run_is_tried_again(gpus):
    gpus("discrete", fault="full")
    assert on_gpu() == [""] * 3
    gpus("discrete")
    assert on_gpu() == ["vulkan"] * 3


def test_a_backend_gets_a_cache_folder_unless_there_is_no_cache(gpus, tmp_path):
    gpus("software")
    logits(tmp_path, LLAMA, "-backend", "vulkan")
    (folder,) = asked("folder")
    assert Path(folder).is_dir()
    assert Path(folder).is_relative_to(tmp_path / "cache")
    logits(tmp_path, LLAMA, "-backend", "vulkan", "-nocache")
    assert asked("folder") == [""]


def test_layers_fill_the_gpus_in_order(gpus, tmp_path):
    flags = ["-backend", "vulkan", "-native"]
    gpus("discrete")
    assert on_gpu("-gpu-layers", 2) == ["vulkan", "vulkan", ""]
    assert plan("-gpu-layers", 2)["layers"][2]["reason"] == "-gpu-layers is 2"
    one_layer = taken(*flags, "-gpu-layers", 1)
    gpus("discrete", "discrete", memory=one_layer)
    assert on_gpu(*flags)[:2] == ["vulkan", "vulkan:1"]
    expected = logits(tmp_path, LLAMA, "-backend", "cpu-generic")
    assert np.array_equal(logits(tmp_path, LLAMA, *flags), expected)
    gpus("discrete", "software", memory=one_layer)
    assert on_gpu(*flags) == ["vulkan", "", ""]
    assert plan(*flags)["layers"][1]["reason"] == "vulkan is full"


@pytest.mark.parametrize("name", ["qwen2moe", "gpt-oss", "qwen3_5-moe"])
def test_experts_leave_the_gpu_before_any_layer_does(gpus, tmp_path, name):
    model, flags = FIXTURES / name, ["-backend", "vulkan", "-native", "-chunk", 1]
    gpus("discrete")
    gpus("discrete", memory=taken(*flags, model=model) - 4096)
    layers = plan(*flags, model=model)["layers"]
    assert all("vulkan" in layer["backends"] for layer in layers)
    in_ram = [layer["reason"] == "vulkan has no room for the experts" for layer in layers]
    assert in_ram == [False] * (len(layers) - 2) + [True, False]
    expected = logits(tmp_path, model, "-backend", "cpu-generic")
    assert np.array_equal(logits(tmp_path, model, *flags), expected)


def test_a_small_gpu_costs_no_precision(gpus):
    gpus("discrete")
    flags = ["-backend", "vulkan"]
    int4 = taken(*flags, "-q4", model=WIDE)
    assert "-q4" not in host("plan", "-model", WIDE, *flags).err
    gpus("discrete", memory=int4)
    outcome = host("plan", "-json", "-model", WIDE, *flags)
    assert outcome.json["width"] == "q8"
    assert "-q4 would be faster" in outcome.err


@pytest.mark.parametrize("name", ["llama", "gemma3", "qwen3_5"])
def test_state_stays_within_the_gpus_memory(gpus, tmp_path, name):
    model, flags = FIXTURES / name, ["-backend", "vulkan", "-native"]
    gpus("discrete")
    (device,) = plan(*flags, model=model)["devices"]
    for spare in 0, 1 << 24:
        gpus("discrete", memory=taken(*flags, model=model) + spare)
        logits(tmp_path, model, *flags)
        assert spare / 2 <= sum(map(int, asked("state"))) <= device["state_bytes"] + spare


def test_a_full_gpu_refuses_more_sequences_until_kv_memory_makes_room(gpus):
    flags = ["-backend", "vulkan", "-native", "-ctx", 64]
    gpus("discrete")
    gpus("discrete", memory=taken(*flags))
    bench = ["bench", "-model", LLAMA, *flags, "-p", 0, "-n", 2, "-r", 1, "-parallel", 8]
    assert "-kv-memory" in refusal(*bench)
    assert on_gpu(*flags, "-kv-memory", "1M") != on_gpu(*flags)
    host(*bench, "-kv-memory", "1M")


def test_running_out_of_device_memory_at_load_says_what_to_do(gpus):
    gpus("discrete", fault="full")
    message = refusal("run", "-model", LLAMA, "-backend", "vulkan", "hi")
    assert re.search("Mock0 could not load .*out of device memory.*-gpu-layers", message)


@pytest.mark.parametrize(("fault", "tries"), [("holds-one-layer", ["1"]), ("full", ["1", "0"])])
def test_a_gpu_that_nobody_asked_for_gets_fewer_layers_if_it_runs_out(gpus, tmp_path, fault, tries):
    gpus("discrete")
    expected = logits(tmp_path, LLAMA, "-gpu-layers", tries[-1])
    plan()  # the self-test is passed and remembered
    gpus("discrete", fault=fault)
    words = ["run", "-model", LLAMA, "-n", 1, "hi"]
    assert re.findall(r"trying again with -gpu-layers (\d+)", host(*words).err) == tries
    assert np.array_equal(logits(tmp_path, LLAMA), expected)
    assert "could not load" in refusal(*words, "-gpu")


def test_a_lost_device_fails_every_later_request(gpus, tmp_path):
    gpus("discrete", fault="lost")
    server = Server(tmp_path, LLAMA, "-backend", "vulkan")
    try:
        assert server.request("GET", "/health").status == 200
        # The mock fails one step only, so the second refusal is the server's.
        for _ in range(2):
            response = server.chat(max_tokens=20)
            assert response.status >= 500
            assert "the mock was unplugged" in response.text
        assert "the mock was unplugged" in server.request("GET", "/health").refusal(503)
        assert "the mock was unplugged" in server.chat(stream=True).refusal(503)
    finally:
        server.stop()


def test_only_steps_that_allow_it_ask_for_the_top_logits(gpus, tmp_path):
    gpus("discrete")
    host("bench", "-model", LLAMA, "-backend", "vulkan", "-p", 0, "-n", 2, "-r", 1)
    assert set(asked("top")) == {"1"}
    logits(tmp_path, LLAMA, "-backend", "vulkan")
    assert set(asked("top")) == {"0"}
    for flags, top in ([], "1"), (["-repeat", 1.3], "0"):
        host("run", "-model", LLAMA, "-backend", "vulkan", "-raw", "-n", 4, *flags, "hi")
        assert asked("top")[-1] == top


def test_bench_compares_the_gpu_with_the_cpu(gpus):
    bench = ["bench", "-model", LLAMA, "-p", 8, "-n", 2, "-r", 1, "-threads", 1]
    outcome = host(*bench)
    assert len(outcome.out.splitlines()) == 2
    assert "no GPU row: there is no GPU to use: vulkan has no device" in outcome.err
    gpus("shared")
    assert [row["gpu"] for row in host(*bench, "-json").json] == [None, "Mock0"]
    assert [row["gpu"] for row in host(*bench, "-json", "-gpu").json] == ["Mock0"]
    _, cpu, gpu, ratios = host(*bench).out.splitlines()
    assert re.match(r"vulkan\+cpu-\S+ \(Mock0\)", gpu)
    medians = [np.array(re.findall(r"([\d.]+) \(\d", row), float) for row in (cpu, gpu)]
    found = np.array(re.findall(r"([\d.]+)x", ratios), float)
    assert found == pytest.approx(medians[1] / medians[0], abs=0.01, rel=0.01)

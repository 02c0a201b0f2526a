"""The program under mpirun, with every rank on this machine's loopback."""

import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from models import edit_json
from program import FIXTURES, PROGRAM, VISION
from server import PATIENCE, Server, wait_for

MPIRUN = ["mpirun", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
MPIRUN += ["--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo", "--mca", "pml", "ob1"]
# mpirun is not for root, so root's tests run it as nobody, on copies that this user can read.
NOBODY = pwd.getpwnam("nobody")
USER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
USER = USER if os.geteuid() == 0 else {}


class Jobs:
    """An installation and some models in a folder of their own."""

    def __init__(self, folder):
        self.folder = folder
        self.program = folder / "bin/tensai-host"
        self.program.parent.mkdir()
        shutil.copy(PROGRAM, self.program)
        shutil.copytree(Path(PROGRAM).parents[1] / "lib/tensai", folder / "lib/tensai")
        shutil.copytree(FIXTURES, folder, dirs_exist_ok=True)
        shutil.copytree(VISION, folder / "vision")
        for path in folder.rglob("*"):
            path.chmod(0o755)
        folder.chmod(0o777)
        self.environment = {"PATH": os.environ["PATH"], "HOME": folder, "TMPDIR": folder}
        # Open MPI keeps memory until exit, and what a sanitizer holds back would count as a rank's.
        self.environment["ASAN_OPTIONS"] = "detect_leaks=0:quarantine_size_mb=0"

    def command(self, ranks, *words, binding="none"):
        launcher = [*MPIRUN, "--bind-to", binding, "-n", ranks] if ranks else []
        return [*launcher, self.program, *words]

    def start(self, command, variables=None, **streams):
        environment = {key: str(value) for key, value in self.environment.items()}
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=environment | (variables or {}),
            stdin=subprocess.DEVNULL,
            text=True,
            errors="replace",
            **USER,
            **streams,
        )

    def finish(self, command, status=0):
        process = self.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        with ending(process):
            out, err = process.communicate(timeout=PATIENCE)
        assert process.returncode == status, err
        return out, err

    def run(self, ranks, *words):
        """With 0 ranks, without mpirun."""
        return self.finish(self.command(ranks, *words, "-threads", 1, "-cpu"))[0]


@contextmanager
def ending(process):
    """mpirun ends its ranks only if it is asked to end, not if it is killed."""
    with process:
        try:
            yield
        finally:
            process.terminate()


class RankServer(Server):
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.port = int(wait_for(self._announcement)[1])

    def pid(self, rank):
        children = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        pids = [pid for listing in children for pid in listing.read_text().split()]
        mark = f"\0OMPI_COMM_WORLD_RANK={rank}\0".encode()
        (pid,) = [pid for pid in pids if mark in Path(f"/proc/{pid}/environ").read_bytes()]
        return int(pid)


@pytest.fixture(scope="module")
def jobs():
    with tempfile.TemporaryDirectory() as folder:
        yield Jobs(Path(folder))


@contextmanager
def serving(jobs, ranks, model, **variables):
    log = jobs.folder / f"stderr-{ranks}"
    words = ["serve", "-model", model, "-addr", "127.0.0.1:0", "-threads", 1, "-cpu"]
    with log.open("w") as stream:
        process = jobs.start(jobs.command(ranks, *words), variables, stderr=stream)
    with ending(process):
        yield RankServer(process, log)


def deep_llama(folder, layers, width):
    """Random weights, in enough layers to share out evenly."""
    model = Path(shutil.copytree(folder / "llama", folder / f"deep-{width}", dirs_exist_ok=True))
    config = json.loads((model / "config.json").read_text())
    config |= {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": width}
    config |= {"num_attention_heads": width // 64, "num_key_value_heads": width // 64}
    config |= {"head_dim": 64, "attention_bias": False, "mlp_bias": False}
    (model / "config.json").write_text(json.dumps(config))
    layer = {f"self_attn.{name}_proj": [width, width] for name in "qkvo"}
    layer |= {f"mlp.{name}_proj": [width, width] for name in ("gate", "up", "down")}
    layer |= {f"{name}_layernorm": [width] for name in ("input", "post_attention")}
    shapes = {f"model.layers.{n}.{name}": layer[name] for n in range(layers) for name in layer}
    table = [config["vocab_size"], width]
    shapes |= {"model.embed_tokens": table, "lm_head": table, "model.norm": [width]}

    values = np.random.default_rng(1).normal(0, width**-0.5, 2 * width * width).astype("<f2")
    entries, chunks, size = {}, [], 0
    for index, (name, shape) in enumerate(shapes.items()):
        chunks.append((values[index:][: np.prod(shape)] + (len(shape) == 1)).tobytes())
        offsets = [size, size := size + len(chunks[-1])]
        entries[f"{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
    header = json.dumps(entries).encode()
    with (model / "model.safetensors").open("wb") as file:
        file.writelines([len(header).to_bytes(8, "little"), header, *chunks])
    return model


@pytest.mark.parametrize(
    ("model", "ranks"),
    [
        ("llama", 2),
        ("llama", 3),
        ("gpt2", 2),
        ("gemma3", 3),
        ("gemma4", 3),
        ("qwen3_5-moe", 3),
        ("gpt-oss/model.gguf", 2),
        ("wide/Q4_K_M.gguf", 2),
    ],
)
def test_logits_are_those_of_one_process(jobs, model, ranks):
    ids = (jobs.folder / model.split("/")[0] / "ids.txt").read_text()
    words = ["logits", "-model", model, "-ids", ids, "-chunk", 7, "-threads", 1, "-cpu", "-v"]
    jobs.finish(jobs.command(0, *words, "-o", "alone.npy"))
    _, plan = jobs.finish(jobs.command(ranks, *words, "-o", "spread.npy"))
    assert re.search(r"^layers? [\d-]+: mpi:\d", plan, re.M)
    assert (jobs.folder / "spread.npy").read_bytes() == (jobs.folder / "alone.npy").read_bytes()


@pytest.mark.parametrize("model", ["gemma3", "qwen3_5"])
def test_a_reply_after_overlapping_chunks_and_drafts_is_the_same(jobs, model):
    words = ["run", "-model", model, "-raw", "-json", "-n", 60, "-chunk", 8, "one two three " * 9]
    alone, spread = (json.loads(jobs.run(ranks, *words)) for ranks in (0, 3))
    assert spread["content"] == alone["content"] != ""


def test_a_picture_gets_the_same_reply(jobs):
    words = ["run", "-model", "vision", "-image", "vision/wide.png", "-n", 20, "-chunk", 7, "a"]
    assert jobs.run(2, *words) == jobs.run(0, *words) != ""


def test_an_encoder_gives_the_same_embedding(jobs):
    words = ["embed", "-model", "bert", "-pooling", "mean", "a cat", "some dogs"]
    assert jobs.run(3, *words) == jobs.run(0, *words)


def test_a_server_shares_prefixes_and_batches_as_on_one_rank(jobs):
    model = deep_llama(jobs.folder, layers=6, width=320)
    prompts = [f"{'a shared start ' * 12} {ending}" for ending in ("one", "two", "six", "ten")]
    replies = []
    for ranks in 0, 3:
        with serving(jobs, ranks, model) as server, ThreadPoolExecutor() as pool:
            answers = list(pool.map(lambda text: server.chat(text, max_tokens=12), prompts))
            replies.append([answer.json["choices"] for answer in answers])
            assert server.metric("cached_tokens_total") > 0
    assert replies[0] == replies[1]


def test_each_rank_holds_its_share_and_sleeps_when_idle(jobs):
    def anonymous_bytes(pid):
        return 1024 * int(
            re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
        )

    def busy_seconds(pid):
        tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    model = deep_llama(jobs.folder, layers=18, width=1024)
    plan = json.loads(jobs.run(3, "plan", "-json", "-model", model))
    assert [device["backend"] for device in plan["devices"]] == ["mpi:1", "mpi:2"]
    with serving(jobs, 3, "llama") as server:
        empty = [anonymous_bytes(server.pid(rank)) for rank in range(3)]
    with serving(jobs, 3, model, TENSAI_REPACK_GIB="0") as server:
        server.chat(max_tokens=2)
        pids = [server.pid(rank) for rank in range(3)]
        for pid, overhead in zip(pids, empty, strict=True):
            assert 0.25 < (anonymous_bytes(pid) - overhead) / plan["weight_bytes"] < 0.55
        time.sleep(0.5)
        before = sum(map(busy_seconds, pids))
        time.sleep(1)
        # A single spinning rank would take all that it could get.
        assert sum(map(busy_seconds, pids)) - before < 0.2


def test_the_other_ranks_are_the_plugins_devices(jobs):
    def listed(ranks):
        plugins = json.loads(jobs.finish(jobs.command(ranks, "plugins", "-json"))[0])
        return next(plugin for plugin in plugins if plugin["name"] == "mpi")

    assert "mpirun" in listed(0)["reason"]
    assert [device["name"][:6] for device in listed(3)["devices"]] == ["rank 1", "rank 2"]


def test_one_process_does_not_load_mpi(jobs):
    with serving(jobs, 0, "llama") as server:
        assert "libmpi" not in Path(f"/proc/{server.process.pid}/maps").read_text()


def test_a_rank_bound_to_one_core_says_so(jobs):
    words = ["plan", "-model", "llama", "-cpu"]
    _, notes = jobs.finish(jobs.command(2, *words, binding="core:overload-allowed"))
    assert sorted(re.findall(r"rank (\d) .* is bound to one core.*--bind-to", notes)) == ["0", "1"]
    assert "bound" not in jobs.finish(jobs.command(2, *words))[1]


def test_a_rank_computes_on_the_backends_of_its_own_flags(jobs):
    words = ["plan", "-json", "-model", "llama", "-cpu", "-native"]
    second = [":", "-n", 1, jobs.program, *words, "-backend", "blas"]
    plan = json.loads(jobs.finish([*jobs.command(1, *words), *second])[0])
    assert ["blas" in layer["reason"] for layer in plan["layers"]] == [False, True, False]
    assert not plan["batch_invariant"]


def test_an_error_on_rank_0_is_told_once(jobs):
    _, err = jobs.finish(jobs.command(3, "run", "-model", "./absent", "hi"), status=1)
    assert err.count("tensai-host: ") == 1


def test_an_error_on_another_rank_ends_the_job(jobs):
    words = ["plan", "-model", "llama"]
    second = [":", "-n", 1, jobs.program, *words, "-backend", "absent"]
    _, err = jobs.finish([*jobs.command(1, *words), *second], status=1)
    assert re.search("tensai-host: rank 1 on .*: there is no backend 'absent'", err)


def zero_the_weights(model):
    stored = (model / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(stored[:8], "little")
    (model / "model.safetensors").write_bytes(stored[:start] + bytes(len(stored) - start))


def change_a_setting(model):
    edit_json(model / "config.json", rms_norm_eps=0.5)


@pytest.mark.parametrize("alter", [zero_the_weights, change_a_setting])
def test_a_rank_with_another_file_at_the_path_is_refused(jobs, alter):
    # Through its own working folder, each rank finds another model under one name.
    other = jobs.folder / alter.__name__
    alter(Path(shutil.copytree(jobs.folder / "llama", other / "llama")))
    words = ["plan", "-cpu", "-model", "/proc/self/cwd/llama"]
    second = [":", "-n", 1, "--wdir", other, jobs.program, *words]
    _, err = jobs.finish([*jobs.command(1, *words), *second], status=1)
    assert "differs from rank 0's" in err


@pytest.mark.parametrize(
    ("rank", "fate", "message"),
    [
        (1, signal.SIGKILL, "rank 1 .* exited on signal 9"),
        (0, signal.SIGKILL, "rank 0 .* exited on signal 9"),
        (2, signal.SIGSTOP, "rank 2 is lost"),
    ],
)
def test_a_lost_rank_ends_the_job_with_a_message(jobs, rank, fate, message):
    with serving(jobs, 3, "llama", TENSAI_RANK_TIMEOUT="3") as server:
        pids = [server.pid(each) for each in range(3)]
        os.kill(pids[rank], fate)
        assert server.process.wait(PATIENCE) != 0
        assert re.search(message, server.log.read_text())


def test_ending_rank_0_ends_the_job_cleanly(jobs):
    with serving(jobs, 2, "llama") as server:
        os.kill(server.pid(0), signal.SIGTERM)
        assert server.process.wait(PATIENCE) == 0

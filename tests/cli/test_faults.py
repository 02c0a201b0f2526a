"""Kills, full disks, rival processes and changing files, against the real program."""

import hashlib
import json
import os
import resource
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from gguf_file import edit_gguf
from models import copy_llama, edit_json, zero_llama
from program import FIXTURES, LLAMA, NO_END, PROGRAM, host, refusal
from server import Server, wait_for

GGUF = (LLAMA / "model.gguf").read_bytes()
HALF = len(GGUF) // 2
SHORT_RUN = ["run", "-raw", "-n", 4, "-threads", 1, "a"]
FOLDER_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
ANY_PORT = "127.0.0.1:0"


class HubHandler(BaseHTTPRequestHandler):
    server: "Hub"

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        org, repo, _, _, name = self.path[1:].split("/", 4)
        self.name = f"{org}/{repo}/{name}"
        whole = self.server.files.get(self.name, b"")
        first = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.rest = whole[first:]
        self.send_response(404 if not whole else 206 if first else 200)
        self.send_header("ETag", f'"{hashlib.sha256(whole).hexdigest()}"')
        self.send_header("Content-Length", str(self.server.claimed_size or len(self.rest)))
        self.send_header("Content-Range", f"bytes {first}-{len(whole) - 1}/{len(whole)}")
        self.end_headers()

    def do_GET(self):
        # As a mirror may, it lists no files.
        if self.path.startswith("/api/"):
            self.send_error(404)
            return
        self.do_HEAD()
        self.server.asked.append((self.name, len(self.rest)))
        with suppress(ConnectionError):
            self.wfile.write(self.rest[: self.server.pause])
            self.server.flowing.wait()
            self.wfile.write(self.rest[self.server.pause :])


class Hub(ThreadingHTTPServer):
    """Serves `files`, by org/repo/name. A reply stops after `pause` bytes until `flowing`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.files = {"org/repo/m.gguf": GGUF}
        self.asked: list[tuple[str, int]] = []
        self.claimed_size = 0
        self.pause = HALF
        self.flowing = threading.Event()
        self.flowing.set()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my caché 日本"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    monkeypatch.delenv("TENSAI_REPACK_GIB")
    return tmp_path / "my caché 日本/tensai"


@pytest.fixture
def hub(monkeypatch):
    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.flowing.set()
        server.shutdown()


def start(*words, **options):
    command = [PROGRAM, *map(str, words)]
    pipe = subprocess.PIPE
    streams = {"stdin": subprocess.DEVNULL, "stdout": pipe, "stderr": pipe}
    return subprocess.Popen(command, text=True, **streams, **options)


def start_with_little_room(*words):
    """No file can grow beyond 1000 bytes."""
    return start(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))


def with_little_room(*words):
    """The program's complaint."""
    process = start_with_little_room(*words)
    _, message = process.communicate()
    assert process.returncode == 1
    return message


def overwrite_unseen(path, data):
    """In place and with its old times, as `cp -p` of a file of the same age does."""
    old = path.stat()
    with path.open("r+b") as file:
        file.write(data)
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))


def is_writing(process, folder):
    with suppress(OSError):
        for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
            if descriptor.readlink().parent == folder and descriptor.stat().st_size > 1 << 20:
                return True
    return False


def kill_while_writing(folder, *words):
    """Starts afresh if the program gets to finish."""
    for _ in range(20):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with start(*words) as process:
            while process.poll() is None and not is_writing(process, folder):
                time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)
            caught = is_writing(process, folder)
            process.kill()
        if caught and not any(folder.glob("*.gguf")) and not any(folder.glob("*.packed")):
            return
    pytest.fail("the program was never seen writing")


def start_half_a_download(hub, cache):
    hub.flowing.clear()
    process = start("models", "pull", "org/repo/m.gguf")
    partial = cache / "org/repo/m.gguf.tmp"
    wait_for(lambda: partial.exists() and partial.stat().st_size == HALF)
    return process


def test_a_killed_download_is_shown_and_goes_on(hub, cache):
    hub.files["org/repo/other.gguf"] = GGUF
    host("models", "pull", "org/repo/other.gguf")
    with start_half_a_download(hub, cache) as process:
        process.kill()
    assert "unfinished: org/repo/m.gguf.tmp" in host("models").err
    hub.flowing.set()
    host(*SHORT_RUN, "-model", "org/repo/m.gguf")
    assert hub.asked[-1] == ("org/repo/m.gguf", len(GGUF) - HALF)
    assert (cache / "org/repo/m.gguf").read_bytes() == GGUF
    assert not list(cache.rglob("*.tmp*"))


def test_a_download_can_be_removed_only_once_it_has_stopped(hub, cache):
    with start_half_a_download(hub, cache) as process:
        try:
            assert "is running" in refusal("models", "rm", "org/repo/m.gguf.tmp")
        finally:
            process.kill()
    host("models", "rm", "org/repo/m.gguf.tmp")
    assert list(cache.iterdir()) == []


def test_two_processes_download_a_file_once(hub, cache):
    with start_half_a_download(hub, cache) as first:
        second = start("models", "pull", "org/repo/m.gguf")
        notice = second.stderr.readline()
        hub.flowing.set()
        assert "waiting for another download" in notice
        assert second.communicate() == first.communicate() == (f"{cache}/org/repo/m.gguf\n", "")
    assert hub.asked == [("org/repo/m.gguf", len(GGUF))]


def test_a_download_that_cannot_fit_is_not_begun(hub):
    hub.claimed_size = 1 << 60
    assert "MiB free: make room" in refusal("models", "pull", "org/repo/m.gguf")
    assert hub.asked == []


def test_files_of_one_name_from_two_repositories_stay_apart(hub):
    hub.files["org/twin/m.gguf"] = b"another"
    paths = {name: Path(host("models", "pull", name).out.strip()) for name in hub.files}
    assert {name: path.read_bytes() for name, path in paths.items()} == hub.files


def test_a_draft_comes_from_its_own_repository_and_a_folder_from_none(hub, tmp_path):
    hub.files |= {f"org/draft/{name}": (LLAMA / name).read_bytes() for name in FOLDER_FILES}
    host(*SHORT_RUN, "-model", "org/repo/m.gguf", "-draft", "org/draft")
    assert set(dict(hub.asked)) == set(hub.files)
    requests = len(hub.asked)
    draft = shutil.copytree(LLAMA, tmp_path / "draft")
    for weights in "model.safetensors", "model.gguf":
        (draft / weights).unlink()
    assert str(draft) in refusal(*SHORT_RUN, "-model", "org/repo/m.gguf", "-draft", draft)
    assert len(hub.asked) == requests


def publish(hub, folder, names):
    hub.files = {f"org/repo/{name}": (folder / name).read_bytes() for name in names}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "mamba9"}, "mamba9"),
        ({"is_causal": False}, "both ways"),
        ({"quantization_config": {"quant_method": "awq"}}, "awq"),
    ],
)
def test_an_unsupported_config_is_refused_before_its_weights(hub, tmp_path, changes, message):
    model = copy_llama(tmp_path)
    edit_json(model / "config.json", **changes)
    publish(hub, model, FOLDER_FILES)
    for words in [*SHORT_RUN, "-model"], ["models", "pull"], ["serve", "-addr", ANY_PORT, "-model"]:
        assert message in refusal(*words, "org/repo")
    assert "org/repo/model.safetensors" not in dict(hub.asked)


@pytest.mark.parametrize(
    "changes",
    [
        {"general.architecture": "mamba9"},
        {"tokenizer.ggml.pre": "unheard-of"},
        {"llama.residual_scale": 0.5},
        {"llama.feed_forward_length": 4096},
    ],
)
def test_an_unsupported_gguf_is_refused_from_its_header(hub, cache, tmp_path, changes):
    edited = edit_gguf(LLAMA / "model.gguf", tmp_path, changes)
    hub.files = {"org/repo/m.gguf": edited.read_bytes() + bytes(4 << 20)}
    hub.pause = 1 << 20
    expected = refusal(*SHORT_RUN, "-model", edited).split("edited.gguf")[-1]
    hub.flowing.clear()
    assert refusal("models", "pull", "org/repo/m.gguf").endswith(expected)
    assert not list(cache.rglob("m.gguf*"))


def test_offline_nothing_is_asked(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in refusal(*SHORT_RUN, "-model", "org/repo/m.gguf")
    assert hub.asked == []


def test_a_killed_quantize_leaves_nothing(tmp_path):
    model, _ = zero_llama(tmp_path, 8192)
    output = tmp_path / "out/m.gguf"
    kill_while_writing(output.parent, "quantize", "-threads", 1, model, output, "Q4_K_M")
    assert list(output.parent.iterdir()) == []


@pytest.mark.parametrize("command", ["quantize", "imatrix"])
def test_a_full_disk_keeps_the_old_output(command, tmp_path):
    text, output = tmp_path / "text", tmp_path / "out/m.gguf"
    text.write_text("z" * 40)
    output.parent.mkdir()
    output.write_text("old")
    words = {
        "quantize": [LLAMA, output, "F16"],
        "imatrix": ["-model", LLAMA, "-file", text, "-ctx", 32, "-o", output],
    }[command]
    assert f"cannot write {output}" in with_little_room(command, *words)
    assert [file.read_text() for file in output.parent.iterdir()] == ["old"]
    host(command, *words)
    host("inspect", output)


def test_logits_on_a_full_disk_keep_the_old_file(tmp_path):
    output = tmp_path / "out/l.npy"
    output.parent.mkdir()
    output.write_text("old")
    assert "cannot write" in with_little_room("logits", "-model", LLAMA, "-ids", 1, "-o", output)
    assert [file.read_text() for file in output.parent.iterdir()] == ["old"]


def test_a_killed_repack_leaves_nothing_and_rivals_leave_one_entry(cache, tmp_path):
    words = [*SHORT_RUN, "-model", zero_llama(tmp_path, 72_000)[0], "-q8", "-v"]
    kill_while_writing(cache / ".packed", *words)
    assert os.listdir(cache / ".packed") == ["lock"]
    rivals = [start(*words), start(*words)]
    replies = [rival.communicate()[0] for rival in rivals]
    assert [rival.returncode for rival in rivals] == [0, 0]
    later = host(*words)
    assert "repack cache: mapped" in later.err and replies == [later.out] * 2
    assert len(os.listdir(cache / ".packed")) == 2


def test_a_repack_that_cannot_be_written_does_not_stop_the_run(cache, tmp_path):
    words = [*SHORT_RUN, "-model", zero_llama(tmp_path, 72_000)[0], "-q8"]
    process = start_with_little_room(*words)
    reply, _ = process.communicate()
    assert (process.returncode, list(cache.rglob("*.packed"))) == (0, [cache / ".packed"])
    assert reply == host(*words).out


def test_a_damaged_repack_is_made_again_whatever_its_date(cache, tmp_path):
    words = [*SHORT_RUN, "-model", zero_llama(tmp_path, 72_000)[0], "-q8", "-v"]
    reply = host(*words).out
    (entry,) = (cache / ".packed").glob("*.packed")
    whole = entry.read_bytes()
    overwrite_unseen(entry, whole[:5_000_000] + b"\x7f" * 9 + whole[5_000_009:])
    again = host(*words)
    assert "repack cache: wrote" in again.err and again.out == reply
    assert entry.read_bytes() == whole


def test_the_memory_check_counts_weights_as_wide_as_f32_makes_them(tmp_path):
    def needed(*flags):
        return host("plan", "-json", "-model", LLAMA, *flags).json["weight_bytes"]

    assert needed("-f32") > 1.9 * needed("-native")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    model, _ = zero_llama(tmp_path, memory // (3 * 320 * 4) + 1)
    with (model / "model.safetensors").open("r+b") as file:
        header = json.loads(file.read(4096)[8:])
        for entry in header.values():
            entry |= {"dtype": "BF16", "data_offsets": [at // 2 for at in entry["data_offsets"]]}
        file.seek(8)
        file.write(json.dumps(header).encode().ljust(4088))
    message = refusal(*SHORT_RUN, "-model", model, "-f32")
    assert int(message.split("the weights need ")[1].split()[0]) >= memory >> 20


class TestAModelInUse:
    @pytest.fixture
    def server(self, tmp_path):
        self.model = tmp_path / "my modèl.gguf"
        self.model.write_bytes(GGUF)
        server = Server(tmp_path, self.model)
        self.reply = self.ask(server).json["choices"]
        yield server
        server.stop()

    @staticmethod
    def ask(server, tokens=4):
        return server.chat(max_tokens=tokens, temperature=0, logprobs=True, **NO_END)

    def next_reply(self, server):
        """Until there is one, every request must be refused."""

        def answered():
            response = self.ask(server)
            if response.status == 200:
                return response.json["choices"]
            assert "was changed" in response.text
            return None

        return wait_for(answered)

    def test_may_be_replaced_or_removed(self, server, tmp_path):
        os.link(self.model, tmp_path / "another name")
        assert self.ask(server).json["choices"] == self.reply
        Path(shutil.copy(FIXTURES / "wide/model.gguf", tmp_path)).replace(self.model)
        assert self.ask(server).json["choices"] == self.reply
        self.model.unlink()
        assert self.ask(server).json["choices"] == self.reply

    def test_is_served_again_after_a_touch(self, server):
        self.model.touch()
        assert self.next_reply(server) == self.reply
        assert server.request("GET", "/health").status == 200

    def test_is_loaded_again_when_overwritten_with_its_old_date(self, server, tmp_path):
        overwrite_unseen(self.model, GGUF[:HALF] + bytes(64) + GGUF[HALF + 64 :])
        reply = self.next_reply(server)
        (tmp_path / "fresh").mkdir()
        fresh = Server(tmp_path / "fresh", self.model)
        expected = self.ask(fresh).json["choices"]
        fresh.stop()
        assert reply == expected != self.reply

    def test_waits_for_a_copy_to_be_whole(self, server):
        self.model.write_bytes(GGUF[:HALF])
        wait_for(lambda: "trying again until it loads" in server.log.read_text())
        assert "was changed" in self.ask(server).refusal(503)
        assert server.request("GET", "/health").status == 503
        self.model.write_bytes(GGUF)
        assert self.next_reply(server) == self.reply

    def test_gives_no_other_reply_while_it_is_copied_over(self, server):
        expected = self.ask(server, 200).json["choices"]
        with ThreadPoolExecutor(4) as pool:
            responses = [pool.submit(self.ask, server, 200) for _ in range(40)]
            responses[3].result()
            self.model.write_bytes(b"")
            responses[20].result()
            self.model.write_bytes(GGUF)
        for response in (each.result() for each in responses):
            assert "was changed" in response.text or response.json["choices"] == expected
        assert self.next_reply(server) == self.reply


def test_a_model_cut_before_its_weights_are_read_is_named(hub, tmp_path):
    """`perplexity` opens its base after its model, and the download holds it up in between."""
    model, text = tmp_path / "m.gguf", tmp_path / "text"
    model.write_bytes(GGUF)
    text.write_text("z" * 40)
    hub.flowing.clear()
    words = ["perplexity", "-model", model, "-base", "org/repo/m.gguf", "-file", text, "-ctx", 32]
    with start(*words) as process:
        wait_for(lambda: hub.asked)
        os.truncate(model, HALF)
        hub.flowing.set()
        assert f"{model} was cut short" in process.communicate()[1]
    assert process.returncode == 1

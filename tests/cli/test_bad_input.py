import os

import pytest
from models import copy_llama, edit_json, zero_llama
from program import FIXTURES, LLAMA, host, refusal


def test_a_missing_model():
    assert 'there is no model "absent"' in refusal("run", "-model", "absent", "hi")


@pytest.mark.parametrize("name", ["model.gguf", "model.safetensors"])
@pytest.mark.parametrize("share", [0, 0.001, 0.9])
def test_a_cut_file(tmp_path, name, share):
    path = copy_llama(tmp_path) / name
    os.truncate(path, int(path.stat().st_size * share))
    model = path if name == "model.gguf" else path.parent
    assert str(path) in refusal("run", "-model", model, "hi")


def test_a_foreign_file_or_folder(tmp_path):
    assert "GGUF" in refusal("run", "-model", LLAMA / "logits.npy", "hi")
    assert "has no config.json" in refusal("run", "-model", tmp_path, "hi")


def test_an_unknown_architecture(tmp_path):
    model = copy_llama(tmp_path)
    edit_json(model / "config.json", model_type="alpaca")
    assert "no plugin runs the architecture 'alpaca'" in refusal("run", "-model", model, "hi")


def test_an_unknown_pre_tokenizer(tmp_path):
    model = copy_llama(tmp_path)
    edit_json(model / "tokenizer.json", pre_tokenizer={"type": "Scissors"})
    assert "Scissors" in refusal("run", "-model", model, "hi")

    gguf = bytearray((model / "model.gguf").read_bytes())
    key = b"tokenizer.ggml.pre"
    value = gguf.index(key) + len(key) + 4 + 8  # past the type and the length
    gguf[value : value + 3] = b"???"
    (model / "model.gguf").write_bytes(gguf)
    assert "???" in refusal("run", "-model", model / "model.gguf", "hi")


def test_an_unknown_backend_or_plugin_folder():
    assert "no backend 'abacus'" in refusal("run", "-model", LLAMA, "-backend", "abacus", "hi")
    assert "'absent' does not exist" in refusal("run", "-model", LLAMA, "-plugins", "absent", "hi")


def test_a_context_beyond_the_model():
    assert "256 positions" in refusal("run", "-model", FIXTURES / "gpt2", "-ctx", 257, "hi")
    assert "model's own 2048" in host("run", "-model", LLAMA, "-ctx", 4096, "-n", 1, "hi").err


def test_a_full_pool():
    assert "-kv-memory" in refusal("run", "-model", LLAMA, "-kv-memory", "16K", "z" * 100)


@pytest.mark.parametrize("command", ["run", "chat"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("é".encode("latin-1"), "stdin is not UTF-8 (byte 0xE9 at offset 0)"),
        ("hi".encode("utf-16"), "stdin is not UTF-8"),
        ("hi".encode("utf-16-le"), "save it as UTF-8"),
    ],
)
def test_a_prompt_in_another_encoding(command, text, message):
    assert message in refusal(command, "-model", LLAMA, stdin=text)


class TestTooLargeToLoad:
    """Any other refusal of this model shows that it came before the weights were read."""

    @pytest.fixture
    def flags(self, tmp_path):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self.model, _ = zero_llama(tmp_path, feed_forward=memory // 512 // 256 * 256 + 256)
        return ["-model", self.model, "-q8", "-ctx", 100]

    def test_the_weights(self, flags):
        assert "the weights need" in refusal("run", *flags, "hi")

    @pytest.mark.usefixtures("flags")
    def test_automatic_int4_is_announced(self):
        outcome = host("plan", "-json", "-model", self.model)
        assert outcome.json["width"] == "q4"
        assert "using int4, since int8 needs" in outcome.err
        assert host("plan", "-q4", "-model", self.model).err == ""

    @pytest.mark.parametrize("length", [100, 500])
    def test_a_long_prompt(self, flags, length):
        message = refusal("run", *flags, "-raw", "z" * length)
        assert f"has {length} tokens and the context holds 100" in message

    @pytest.mark.parametrize("command", ["run", "chat"])
    def test_a_long_system_message(self, flags, command):
        assert "holds 100" in refusal(command, *flags, "-system", "z" * 100, stdin="hi")

    def test_an_empty_raw_prompt(self, flags):
        assert "the prompt is empty" in refusal("run", *flags, "-raw", "")

    @pytest.mark.parametrize("command", ["run", "chat"])
    def test_no_template(self, flags, command):
        edit_json(self.model / "tokenizer_config.json", chat_template=None)
        message = refusal(command, *flags, stdin="hi")
        assert "-raw" in message
        assert "-chat-template" in message

    @pytest.mark.parametrize("command", ["run", "chat"])
    @pytest.mark.parametrize(
        ("source", "message"),
        [
            ("{% if %}", "t.jinja"),
            ("{{ raise_exception('not today') }}", "not today"),
            ("", "is empty"),
            ("{\0{\0", "save it as UTF-8"),
            (None, "cannot read"),
        ],
    )
    def test_a_bad_template(self, flags, tmp_path, command, source, message):
        template = tmp_path / "t.jinja"
        if source is not None:
            template.write_text(source)
        assert message in refusal(command, *flags, "-chat-template", template, stdin="hi")

    def test_too_much_to_time(self, flags):
        assert "needs 512 tokens" in refusal("bench", *flags)
        assert "needs 101 tokens" in refusal("bench", *flags, "-p", 0, "-depth", 69)

    @pytest.mark.parametrize(
        ("ids", "message"),
        [("1,320", "id 320 is outside"), ("-1", "id -1 is outside"), ("1," * 101, "101 ids")],
    )
    def test_bad_ids_leave_the_output_alone(self, flags, tmp_path, ids, message):
        output = tmp_path / "old.npy"
        output.write_text("old")
        assert message in refusal("logits", *flags, "-ids", ids, "-o", output)
        assert output.read_text() == "old"

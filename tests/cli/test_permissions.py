"""Nothing that is written is more readable than the file that it came from or replaces."""

import os
import stat

import pytest
from models import copy_llama, zero_llama
from program import host


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(params=["quantize", "imatrix", "logits"])
def write(request, tmp_path):
    """Runs a command on tmp_path/model, and gives the mode of what it wrote."""
    model, text, output = copy_llama(tmp_path), tmp_path / "text", tmp_path / "output"
    text.write_text("z" * 40)
    words = {
        "quantize": [model, output, "F16"],
        "imatrix": ["-model", model, "-file", text, "-ctx", 32, "-o", output],
        "logits": ["-model", model, "-ids", 1, "-o", output],
    }[request.param]

    def run():
        host(request.param, *words)
        return mode(output)

    return run


@pytest.mark.parametrize("source", [0o644, 0o640, 0o600])
def test_an_output_is_as_private_as_its_model(write, tmp_path, source):
    (tmp_path / "model/model.safetensors").chmod(source)
    assert write() == source


def test_an_output_is_as_private_as_its_model_s_folder(write, tmp_path):
    (tmp_path / "model").chmod(0o700)
    assert write() == 0o600


def test_an_output_is_as_private_as_the_file_that_it_replaces(write, tmp_path):
    (tmp_path / "output").touch(0o600)
    assert write() == 0o600


def test_the_repack_cache_is_its_owner_s_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("TENSAI_REPACK_GIB")
    folder = tmp_path / "tensai/.packed"
    folder.mkdir(parents=True)
    host("run", "-raw", "-n", 1, "-q8", "-model", zero_llama(tmp_path, 72_000)[0], "a")
    assert [mode(folder), *map(mode, folder.glob("*.packed"))] == [0o700, 0o600]

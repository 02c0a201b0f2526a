"""Backends built against the installed SDK alone, and `plugins check` on sound and faulty ones."""

import re

import numpy as np
import pytest
from installation import LLAMA, ROOT, error_of


def findings(installed, plugin, verdict, status=0):
    listed = installed.json("plugins", "check", "-json", plugin, status=status)
    return {each["check"]: each["detail"] for each in listed if each["verdict"] == verdict}


def assert_runs_llama(installed, plugin, folder):
    flags = ["-plugins", plugin.parent, "-backend", plugin.stem]
    assert (
        plugin.stem in installed.json("plan", "-json", "-f32", "-model", LLAMA, *flags)["backend"]
    )
    found = installed.logits(LLAMA, LLAMA, folder / "found.npy", *flags)
    assert error_of(found, np.load(LLAMA / "logits.npy")) < 1e-3


@pytest.fixture(scope="module")
def project(installed, tmp_path_factory):
    return installed.example("plain-c", tmp_path_factory.mktemp("author"))


def build_example(installed, project, right="", wrong=""):
    source = (ROOT / "sdk/examples/plain-c/plain.c").read_text()
    assert right in source
    (project / "plain.c").write_text(source.replace(right, wrong, 1))
    return installed.build(project)


def test_the_example_in_c(installed, project, tmp_path):
    plugin = build_example(installed, project)
    assert findings(installed, plugin, "passed")["every_encoding"] == "linear"
    assert_runs_llama(installed, plugin, tmp_path)


def test_the_guide_s_backend(installed, tmp_path):
    guide = (ROOT / "docs/writing-a-backend.md").read_text()
    for language, name in (("cmake", "CMakeLists.txt"), ("cpp", "silu.cpp")):
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", guide, re.DOTALL)[1])
    plugin = installed.build(tmp_path)
    assert findings(installed, plugin, "passed")["functions"] == "unary"
    assert_runs_llama(installed, plugin, tmp_path)


@pytest.mark.parametrize(
    ("right", "wrong", "check", "detail"),
    [
        ("product->bias[task]", "product->bias[0]", "gate_bias_and_residual", "in one step, value"),
        ("argument_count != (", "argument_count < (", "every_encoding", "that it cannot know"),
        (
            "task] = sum;",
            "task] = rows > 9 ? sum : sum * 1.0000002F;",
            "every_encoding",
            "bits differ",
        ),
        ("= sizeof device", "= 16", "devices", "16, not sizeof(tensai_device)"),
        ("&backend : NULL", "&backend : &backend", "entry", "an id that it cannot know"),
    ],
)
def test_check_finds_a_fault(installed, project, right, wrong, check, detail):
    plugin = build_example(installed, project, right, wrong)
    assert detail in findings(installed, plugin, "failed", status=1)[check]


def test_check_needs_no_job_for_a_link_between_ranks(installed):
    assert "cluster" in findings(
        installed, installed.prefix / "lib/tensai/plugins/mpi.so", "passed"
    )


def test_check_of_what_is_no_plugin(installed, tmp_path):
    (tmp_path / "junk.so").write_text("not a library")
    for name, detail in (("junk.so", "not a 64-bit"), ("absent.so", "No such file")):
        assert detail in findings(installed, tmp_path / name, "failed", status=1)["manifest"]
    assert "takes one file" in installed.host("plugins", "check", status=2)

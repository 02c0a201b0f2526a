"""The check that keeps a layer of the host from including one above it."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / "host/check_layer.cmake"


@pytest.mark.parametrize(
    ("header", "is_allowed"),
    [
        ("host/core/graph/graph.hpp", True),
        ("tensai/node.hpp", True),
        ("host/server/http/http.hpp", False),
        ("cli/output.hpp", False),
        ("../server/http/http.hpp", False),
    ],
)
def test_only_lower_layers_may_be_included(tmp_path, header, is_allowed):
    (tmp_path / "a.cpp").write_text(f'#include "host/text/chat/probe.hpp"\n#include "{header}"\n')
    command = ["cmake", f"-DFOLDER={tmp_path}", "-DALLOWED=text core", "-P", CHECK]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode == 0, header in done.stderr) == (is_allowed, not is_allowed)

"""The build that TENSAI_BUILD names, installed, and what a plugin's author does with it."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

BUILD = Path(os.environ["TENSAI_BUILD"])
ROOT = Path(__file__).parents[2]
LLAMA = ROOT / "tests/fixtures/families/llama"


def run(*words: object, status: int = 0, **options: Any) -> str:
    """What a command prints on stdout, and then on stderr if it is meant to fail."""
    command = list(map(str, words))
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return str(done.stdout + (done.stderr if status else ""))


def error_of(found: Any, expected: Any) -> float:
    """The largest, in standard deviations of the expected values."""
    assert found.shape == expected.shape
    return float(np.abs(found - expected).max() / expected.std())


@dataclass(frozen=True)
class Installation:
    prefix: Path

    def host(self, *words: object, **options: Any) -> str:
        return run(self.prefix / "bin/tensai-host", *words, **options)

    def json(self, *words: object, **options: Any) -> Any:
        return json.JSONDecoder().raw_decode(self.host(*words, **options))[0]

    def logits(self, model: Path, fixture: Path, output: Path, *flags: object) -> Any:
        ids = (fixture / "ids.txt").read_text().strip()
        self.host("logits", "-model", model, "-f32", "-ids", ids, "-o", output, *flags)
        return np.load(output)

    def example(self, name: str, folder: Path) -> Path:
        return Path(shutil.copytree(self.prefix / "share/tensai/examples" / name, folder / name))

    def build(self, project: Path, flags: str = "") -> Path:
        """The plugin that a CMake project makes."""
        warnings = f"-Wall -Wextra -Werror -Wno-missing-field-initializers {flags}"
        # Optimizing would double the time that the tests take.
        settings = {"PREFIX_PATH": self.prefix, "BUILD_TYPE": "None"}
        settings |= {"C_FLAGS": warnings, "CXX_FLAGS": warnings}
        definitions = [f"-DCMAKE_{key}={value}" for key, value in settings.items()]
        run("cmake", "-S", project, "-B", project / "build", *definitions)
        run("cmake", "--build", project / "build")
        (plugin,) = project.glob("build/*.so")
        return plugin

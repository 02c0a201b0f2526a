"""Runs the program under test, which the variable TENSAI_HOST names."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAM = os.environ["TENSAI_HOST"]
FIXTURES = Path(__file__).parents[1] / "fixtures/families"
LLAMA = FIXTURES / "llama"
VISION = FIXTURES.with_name("vision")
# Enough to try the commands on; tests/parity has every family.
FAMILIES = ["gpt2", "llama", "llama3", "mistral", "qwen2", "qwen2-yarn", "qwen3", "wide"]
# The fixtures' control tokens.
END_OF_TEXT, TURN_START, TURN_END = 297, 298, 299
NO_END = {"logit_bias": {END_OF_TEXT: -100, TURN_END: -100}}


@dataclass(frozen=True)
class Outcome:
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def host(*words: object, stdin: str | bytes = b"", status: int = 0) -> Outcome:
    """Fails unless the program exits with `status` and prints UTF-8 on stdout."""
    done = subprocess.run(
        [PROGRAM, *map(str, words)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=1200,
        check=False,
    )
    outcome = Outcome(done.stdout.decode(), done.stderr.decode(errors="replace"))
    assert done.returncode == status, outcome.err
    return outcome


def refusal(*words: object, stdin: str | bytes = b"", status: int = 1) -> str:
    """The one line with which the program refuses."""
    outcome = host(*words, stdin=stdin, status=status)
    assert outcome.out == ""
    (message,) = outcome.err.splitlines()
    assert message.startswith("tensai-host: ")
    return message


def request(*contents: str, **fields: object) -> str:
    """A chat-completions body in which the user and the assistant take turns."""
    roles = ["user", "assistant"] * len(contents)
    messages = [
        {"role": role, "content": text} for role, text in zip(roles, contents, strict=False)
    ]
    return json.dumps({"messages": messages, **fields})


def chatml(*contents: str) -> str:
    """What the fixtures' template makes of `request(*contents)`."""
    messages = json.loads(request(*contents))["messages"]
    turns = [f"<|im_start|>{turn['role']}\n{turn['content']}<|im_end|>\n" for turn in messages]
    return "".join(turns) + "<|im_start|>assistant\n"

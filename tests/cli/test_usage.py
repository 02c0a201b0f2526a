import re

import pytest
from program import LLAMA, chatml, host, refusal

COMMANDS = [
    "bench",
    "chat",
    "help",
    "logits",
    "plan",
    "plugins",
    "run",
    "template",
    "tokenize",
    "version",
]
RUN = ["run", "-model", LLAMA, "-n", 1, "-v"]


def test_version():
    assert re.fullmatch(r"tensai-host \d+\.\d+\.\d+ \(plugin ABI \d+\.\d+\)\n", host("version").out)
    assert host("--version") == host("version")


@pytest.mark.parametrize("word", ["help", "-h", "-help", "--help"])
def test_help_lists_the_commands(word):
    assert set(re.findall(r"^  (\w+)", host(word).out, re.MULTILINE)) >= set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_of_a_command(command):
    page = host("help", command).out
    assert page.startswith(f"usage: tensai-host {command}")
    assert host(command, "-h").out == host(command, "--help").out == page


def test_the_manual_has_every_command_and_flag():
    pages = "".join(path.read_text() for path in (LLAMA.parents[3] / "docs").glob("*.md"))
    for command in re.findall(r"^  (\w+)", host("help").out, re.MULTILINE):
        assert re.search(rf"(`|tensai-host ){command}\b", pages), command
        for flag in re.findall(r"^  (-\S+)", host("help", command).out, re.MULTILINE):
            assert re.search(rf"[`\[]{flag}[ `\]]", pages), f"{command} {flag}"


def test_help_gives_the_sampler_s_real_defaults():
    page = host("help", "run").out
    used = re.search(r"^sampling: (.*)", host(*RUN, "hi").err, re.MULTILINE)[1].split()
    for flag, value in zip(used[::2], used[1::2], strict=True):
        assert re.search(rf"^  {flag} .*\(default: {value}\)$", page, re.MULTILINE)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a command"),
        ("ru hi", "no command 'ru'"),
        ("help ru", "no command 'ru'"),
        ("run -mod x hi", "no flag -mod"),
        ("run hi --temperature 1", "no flag -temperature"),
        ("rnu hi", "did you mean run?"),
        ("ls", "did you mean list?"),
        ("show a", "did you mean inspect?"),
        ("run -modle x hi", "did you mean -model REF?"),
        ("run -m x hi", "did you mean -model REF?"),
        ("chat -ngl 99", "did you mean -gpu-layers N?"),
        ("chat -c 4096", "did you mean -ctx N?"),
        ("chat --top_k=4", "no flag -top_k (did you mean -topk N?)"),
        ("serve --port 80", "did you mean -addr HOST:PORT?"),
        ("run --port 80", "text that starts with a dash goes after --"),
        ("pull", "takes one model"),
        ("rm", "name a model"),
        ("run hi -temp", "-temp needs a value"),
        ("run -raw=yes hi", "-raw takes no value"),
        ("run -temp 0,7 hi", "-temp takes a number, not '0,7'"),
        ("run -temp -1 hi", "-temp: temperature is -1"),
        ("run -topp nan hi", "-topp: top_p is nan"),
        ("run -topk 1.5 hi", "-topk takes a whole number"),
        ("run -topk 99999999999 hi", "out of range"),
        ("run -seed -1 hi", "-seed takes a whole number from 0 up"),
        ("run -n -1 hi", "-n is -1"),
        ("run -threads 0 hi", "-threads is 0"),
        ("run -chunk 0 hi", "-chunk is 0"),
        ("run -kv-memory lots hi", "-kv-memory takes a size"),
        ("run -kv-memory 0 hi", "-kv-memory takes a size"),
        ("run -kv-memory 1e30G hi", "-kv-memory takes a size"),
        ("run -backend , hi", "-backend needs a value"),
        ("run -sampling hot hi", "only 'model'"),
        ("run -q8 -q4 hi", "-q8 and -q4 exclude each other"),
        ("run -think -nothink hi", "-think and -nothink exclude each other"),
        ("run -raw -system x hi", "-raw and -system exclude each other"),
        ("run -prompt a b", "not both"),
        ("run - -", "only one -"),
        ("run", "the prompt is empty"),
        ("chat hi", "takes only flags"),
        ("tokenize -file a b", "not both"),
        ("bench -p 0 -n 0", "nothing to time"),
        ("bench -r 0", "-r is 0"),
        ("logits -o x.npy", "-ids 1,2,3 is required"),
        ("logits -ids 1", "-o FILE is required"),
        ("logits -ids 1,x -o x.npy", "not 'x'"),
    ],
)
def test_usage_errors_come_before_the_model_is_looked_for(line, message):
    words = line.split()
    if words and words[0] in COMMANDS and words[0] != "help":
        words[1:1] = ["-model", "absent"]
    assert message in refusal(*words, status=2)


@pytest.mark.parametrize(
    ("words", "prompt"),
    [
        (["a", "--topk=3", "b", "--seed", "4"], "a b"),
        (["-prompt", "a b"], "a b"),
        (["-repeat-last", "-1", "-presence", "-0.5", "a"], "a"),
        (["-5 plus", "-3"], "-5 plus -3"),
        (["--", "-raw", "--json"], "-raw --json"),
        (["-prompt", "-raw"], "-raw"),
    ],
)
def test_flags_and_prompt_mix(words, prompt):
    assert chatml(prompt) in host(*RUN, *words).err


@pytest.mark.parametrize("command", ["run", "chat", "serve"])
def test_a_model_in_the_place_where_other_programs_take_it(command):
    assert "-model llama3.2:1b" in refusal(command, "llama3.2:1b", status=2)

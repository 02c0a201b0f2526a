"""Times `run` with and without speculation, in turns, and prints a Markdown table.

With --llama, llama-server takes turns too: as it comes, and with its own drafts from the prompt.
"""

import argparse
import json
import os
import shlex
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any

from compare import ratio_cell
from compare_serve import serving
from programs import BenchError, run

CODE = '''\
def summarize_orders(orders, tax_rate):
    """Return the number of paid orders, their total and the largest one."""
    count = 0
    total = 0.0
    largest = None
    for order in orders:
        if order["status"] != "paid":
            continue
        amount = order["price"] * order["quantity"] * (1 + tax_rate)
        count += 1
        total += amount
        if largest is None or amount > largest["amount"]:
            largest = {"id": order["id"], "amount": amount}
    return {"count": count, "total": round(total, 2), "largest": largest}
'''

LETTER = """\
Dear support, my name is Marguerite Okonkwo-Lindqvist and I live at 4471 Upper Harbour Terrace, \
Flat 12B, Port Ellery. On 14 February 2024 I ordered a stainless steel pour-over coffee kettle \
with a built-in thermometer, under order number KX-20931-7745. The lid arrived bent and the \
thermometer stays at forty degrees even in boiling water. Please send a replacement before the \
end of the month. You can reach me at m.okonkwo.lindqvist@example.com or on 555-0142-8876.
"""

PASSAGE = """\
The ferry stopped running in the autumn that the new bridge opened. Nobody had voted to close it.

The last ferryman kept the boat tied up behind his house, and every spring he scraped and painted \
the hull as if the timetable still hung on the landing. When a flood carried away the eastern end \
of the bridge nine years later, his was the only vessel in the valley that could take a loaded \
cart. For eleven weeks he crossed from dawn until dark, and he charged the old fare.

Afterwards the council offered him a medal, and he asked for a new rope instead.
"""

PROMPTS = {
    "edit code": "Rename the variable `total` to `revenue` in this function, and print the whole "
    f"function again.\n\n```python\n{CODE}```",
    "extract fields": "Extract the name, address, date, product, order number, problem, email and "
    f"phone from this letter as JSON, copying the words exactly.\n\n{LETTER}",
    "quote a passage": f"Quote the second paragraph of this text word for word.\n\n{PASSAGE}",
    "story": "Write a short story about a beekeeper who finds a map.",
    "explanation": "Explain to a curious child why the sea is salty and rivers are not.",
}
PEER_SETTINGS = [
    "",
    "--spec-type ngram-simple",
    "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 8",
]


def loops(text: str) -> bool:
    """Whether over a third of the runs of eight words have come before in the same text."""
    words = text.split()
    runs = [tuple(words[start : start + 8]) for start in range(len(words) - 7)]
    return len(set(runs)) < len(runs) * 2 / 3


def peer_speed(port: int, prompt: str, tokens: int) -> float:
    body = {"messages": [{"role": "user", "content": prompt}], "max_tokens": tokens}
    with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(body | {"temperature": 0}))
        return float(json.load(connection.getresponse())["timings"]["predicted_per_second"])


def measure(prompt: str, ports: list[int], options: argparse.Namespace) -> str:
    """The cells of one prompt's row."""
    command = [str(options.host), "run", "-json", "-nocache", "-model", options.model]
    command += ["-n", str(options.tokens), *options.host_flags, prompt]
    flags = ["-draft", options.draft] if options.draft else []
    peers: list[list[float]] = []
    plain: list[dict[str, Any]] = []
    speculating: list[dict[str, Any]] = []
    sides = [(plain, ["-spec", "0"]), (speculating, flags)]
    for _ in range(options.rounds):
        for results, own_flags in sides:
            results.append(run([*command, *own_flags], json.loads))
        sides.reverse()
        peers.append([peer_speed(port, prompt, options.tokens) for port in ports])
    if len({result["content"] for result in plain + speculating}) != 1:
        raise BenchError(f"the replies differ: {shlex.join(command)}")
    if loops(plain[0]["content"]) or plain[0]["tok_per_sec"] == 0:
        return "left out: the reply loops or is empty | | | | "

    def middle(results: list[dict[str, Any]], field: str) -> str:
        return f"{median(result[field] for result in results):.0f}"

    pairs = zip(speculating, plain, strict=True)
    ratios = [on["tok_per_sec"] / off["tok_per_sec"] for on, off in pairs]
    cells = [
        middle(plain, "completion_tokens"),
        f"{middle(speculating, 'accepted_tokens')} of {middle(speculating, 'drafted_tokens')}",
        middle(plain, "tok_per_sec"),
        middle(speculating, "tok_per_sec"),
        ratio_cell(ratios),
    ]
    for settings in (slice(1), slice(1, None)) if ports else ():
        rounds = zip(speculating, peers, strict=True)
        cells.append(ratio_cell([on["tok_per_sec"] / max(peer[settings]) for on, peer in rounds]))
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--host", type=Path, default=Path("build/bin/tensai-host"))
    parser.add_argument("--draft", help="a draft model for the runs that speculate")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=200, help="the most in a reply")
    parser.add_argument("--host-flags", type=shlex.split, default=[])
    parser.add_argument("--llama", type=Path, help="llama.cpp's folder of programs; needs a GGUF")
    options = parser.parse_args()
    header = ["prompt", "tokens", "accepted", "`-spec 0`, tokens/s", "speculating", "ratio (range)"]
    header += ["to llama-server", "to its own drafts"] if options.llama else []
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    try:
        with ExitStack() as servers:
            ports = []
            for setting in PEER_SETTINGS if options.llama else []:
                words = [options.llama / "llama-server", "-m", options.model, "--port", "{port}"]
                words += ["-t", len(os.sched_getaffinity(0)), "-c", 2048, *setting.split()]
                ports.append(servers.enter_context(serving(words)))
            for name, prompt in PROMPTS.items():
                print(f"| {name} | {measure(prompt, ports, options)} |", flush=True)
    except BenchError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

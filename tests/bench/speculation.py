"""Times `run` with and without speculation, in turns, and prints a Markdown table."""

import argparse
import json
import shlex
import sys
from pathlib import Path
from statistics import median
from typing import Any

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


def loops(text: str) -> bool:
    """Whether over a third of the runs of eight words have come before in the same text."""
    words = text.split()
    runs = [tuple(words[start : start + 8]) for start in range(len(words) - 7)]
    return len(set(runs)) < len(runs) * 2 / 3


def measure(command: list[str], flags: list[str], rounds: int) -> str:
    """The cells of one prompt's row."""
    plain: list[dict[str, Any]] = []
    speculating: list[dict[str, Any]] = []
    sides = [(plain, ["-spec", "0"]), (speculating, flags)]
    for _ in range(rounds):
        for results, own_flags in sides:
            results.append(run([*command, *own_flags], json.loads))
        sides.reverse()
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
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--host", type=Path, default=Path("build/bin/tensai-host"))
    parser.add_argument("--draft", help="a draft model for the runs that speculate")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=200, help="the most in a reply")
    options = parser.parse_args()
    command = [str(options.host), "run", "-json", "-nocache", "-model", options.model]
    command += ["-n", str(options.tokens)]
    flags = ["-draft", options.draft] if options.draft else []
    print("| prompt | tokens | accepted | `-spec 0`, tokens/s | speculating | ratio (range) |")
    print("|---|---|---|---|---|---|")
    try:
        for name, prompt in PROMPTS.items():
            print(f"| {name} | {measure([*command, prompt], flags, options.rounds)} |", flush=True)
    except BenchError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

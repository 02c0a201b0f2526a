#!/usr/bin/env python3
"""Time ten questions on one state against a plain prefill, or count what `-rotate` gains."""

import argparse
import json
import random
import sys
import time
from pathlib import Path
from statistics import mean, median
from typing import Any

from compare_embed import post
from compare_serve import ORDINARY_TOKENS, complete, serving
from programs import BenchError

CAPITALS = dict(
    pair.split(":")
    for pair in str.split(
        "France:Paris Japan:Tokyo Egypt:Cairo Peru:Lima Norway:Oslo Kenya:Nairobi Spain:Madrid "
        "Italy:Rome Canada:Ottawa Greece:Athens Cuba:Havana Poland:Warsaw Austria:Vienna "
        "Ireland:Dublin Thailand:Bangkok Portugal:Lisbon Chile:Santiago Hungary:Budapest "
        "Iran:Tehran Ghana:Accra Sweden:Stockholm Vietnam:Hanoi Turkey:Ankara Finland:Helsinki "
        "Germany:Berlin Russia:Moscow China:Beijing Nepal:Kathmandu Iraq:Baghdad Senegal:Dakar "
        "Belgium:Brussels Denmark:Copenhagen Ecuador:Quito Morocco:Rabat Jordan:Amman "
        "Romania:Bucharest Serbia:Belgrade Uganda:Kampala Venezuela:Caracas Australia:Canberra"
    )
)


def ask(port: int, **body: object) -> Any:
    return json.loads(post(port, "/v1/systemone", body))


def speed(port: int) -> None:
    facts = [f"The capital of {land} is {city}." for land, city in CAPITALS.items()] * 2
    questions = {
        land: {"type": "noul", "instructions": f"{land}: does the text name its capital?"}
        for land in list(CAPITALS)[:10]
    }
    ratios = []
    for _ in range(8):
        start = time.perf_counter()
        usage = ask(port, state=" ".join(facts[:66]), questions=questions)["usage"]
        asking, tokens = time.perf_counter() - start, usage["input_tokens"]
        prefill = complete(port, list(ORDINARY_TOKENS[:tokens]), 1).first_token_seconds
        print(f"{tokens} tokens: asking {asking * 1e3:.0f} ms, prefill {prefill * 1e3:.0f} ms")
        ratios.append(asking / prefill)
    del ratios[0]  # a warm-up
    print(f"ratio {median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})")


def rotation(port: int) -> None:
    chance, questions = random.Random(0), {}
    for land, city in CAPITALS.items():
        others = chance.sample([other for other in CAPITALS.values() if other != city], 3)
        questions[land] = {
            "type": "choice",
            "instructions": f"What is the capital of {land}?",
            "criteria": dict.fromkeys([city, *others]),
        }
    for rotate in False, True:
        answers = ask(port, questions=questions, rotate=rotate)["answers"]
        right = sum(answers[land]["choice"] == city for land, city in CAPITALS.items())
        first = sum(one["choice"] == min(one["probabilities"]) for one in answers.values())
        share = mean(answers[land]["probabilities"][city] for land, city in CAPITALS.items())
        print(f"{rotate=}: {right} of {len(answers)} right, {first} A, probability {share:.2f}")


def main() -> None:
    measures = {"speed": speed, "rotation": rotation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model", type=Path)
    parser.add_argument("--host", type=Path, default=Path("build/bin/tensai-host"))
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    command = [options.host, "serve", "-model", options.model, "-threads", options.threads]
    with serving([*command, "-prefixes", 0, "-addr", "127.0.0.1:{port}"]) as port:
        measures[options.measure](port)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"asking.py: {error}")

"""Writes answers.json: what transformers makes of some questions, and of some pairs to rank."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

# State, question and options.
QUESTIONS = [
    ("", "Is Paris the capital of France? Answer yes or no.", "yes,no"),
    ("", "Sentiment of: 'cold food, rude waiter'. One word.", "positive,negative,neutral"),
    ("仕事終わり", "いま何を飲む? 一語で答えて。", "コーヒー,ビール,紅茶"),
    ("", "Classify: 'You have won a prize'. One word.", "spam,ham"),
    ("", "Name a city in the USA.", "New York,New Orleans,New,Los Angeles"),
    ("", "What is 5 + 5? Answer with the number only.", "1,10,100,5"),
    ("", "Which language runs in a web browser? One word.", "Java,JavaScript"),
]
STATE = "Help! My payouts have been failing for 3 days."
LABELLED = {
    "is_urgent": "Does this convey urgency?\nA. yes: Explicitly time-sensitive\n"
    "B. no: No urgency expressed",
    "department": "Which team should handle this?\nA. billing: Payments, invoicing, refunds\n"
    "B. sales: Pricing, upgrades, new accounts\nC. technical: Bugs, outages, integrations",
    "frustration": "How frustrated is the customer?\n"
    "A. 0: Calm\nB. 1: Frustrated\nC. 2: Very angry",
}
QUERY = "How many people live in Oslo?"
DOCUMENTS = ["Oslo has many museums.", "About 700,000 people live in Oslo.", "Bake for an hour."]


def ask(reference: str) -> dict[str, Any]:
    tokenizer = AutoTokenizer.from_pretrained(reference)
    model = AutoModelForCausalLM.from_pretrained(reference, dtype=torch.float32)

    def probabilities(state: str, question: str, options: list[str]) -> Any:
        message = {"role": "user", "content": f"{state}\n\n{question}" if state else question}
        prompt = tokenizer.apply_chat_template([message], add_generation_prompt=True)["input_ids"]
        chances = {}
        for option in options:
            ids = tokenizer(option, add_special_tokens=False)["input_ids"]
            rows = model(torch.tensor([prompt + ids])).logits[0, len(prompt) - 1 : -1]
            chances[tuple(ids)] = rows.double().softmax(-1)[range(len(ids)), ids].prod().item()
        # A reply counts for the longest option that it starts with.
        for ids in sorted(chances, key=len, reverse=True):
            longer = [other for other in chances if other != ids and other[: len(ids)] == ids]
            chances[ids] -= sum(chances[other] for other in longer)
        return [chance / sum(chances.values()) for chance in chances.values()]

    ending = "\nAnswer with the letter only."
    return {
        "bare": [
            [state, question, options, probabilities(state, question, options.split(","))]
            for state, question, options in QUESTIONS
        ],
        "labelled": {
            name: probabilities(STATE, text + ending, list("ABC"[: text.count("\n")]))
            for name, text in LABELLED.items()
        },
    }


def rank(reference: str) -> dict[str, Any]:
    pairs = AutoTokenizer.from_pretrained(reference)(
        [QUERY] * len(DOCUMENTS), DOCUMENTS, padding=True, return_tensors="pt"
    )
    logits = AutoModelForSequenceClassification.from_pretrained(reference)(**pairs).logits
    return {"query": QUERY, "documents": DOCUMENTS, "logits": logits[:, 0].tolist()}


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    chat, ranker = sys.argv[1:] or (
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "cross-encoder/ms-marco-MiniLM-L6-v2",
    )
    text = json.dumps(ask(chat) | {"ranking": rank(ranker)}, ensure_ascii=False)
    Path(__file__).with_name("answers.json").write_text(text + "\n")

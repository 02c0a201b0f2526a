"""Writes real_replies.json: what transformers generates greedily, in f32, from two real models."""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

# Model, whether the prompt is raw, the prompt, and the most tokens to generate.
CASES = [
    ("openai-community/gpt2", True, "Hello, I'm a language model,", 20),
    ("HuggingFaceTB/SmolLM2-135M-Instruct", False, "Hello, I'm a language model,", 20),
    ("HuggingFaceTB/SmolLM2-135M-Instruct", False, "What is the capital of France?", 20),
]


def reply(name: str, raw: bool, prompt: str, limit: int) -> dict[str, Any]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    if raw:
        inputs = tokenizer(prompt, return_tensors="pt")
    else:
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
        )
    prompt_tokens = inputs["input_ids"].shape[1]
    ids = model.generate(**inputs, do_sample=False, max_new_tokens=limit)[
        0, prompt_tokens:
    ].tolist()
    ended = ids[-1] == tokenizer.eos_token_id
    ids = ids[:-1] if ended else ids
    return {
        "model": name,
        "arguments": [*(["-raw"] if raw else []), "-n", str(limit), prompt],
        "expected": {
            "content": tokenizer.decode(ids, clean_up_tokenization_spaces=False),
            "finish": "stop" if ended else "length",
            "prompt_tokens": prompt_tokens,
            "completion_tokens": len(ids),
        },
    }


if __name__ == "__main__":
    replies = [reply(*case) for case in CASES]
    Path(__file__).with_name("real_replies.json").write_text(json.dumps(replies, indent=1) + "\n")

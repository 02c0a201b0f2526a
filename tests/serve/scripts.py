"""The models that several suites serve, and their template."""

from pathlib import Path

TEMPLATE = ("-chat-template", Path(__file__).with_name("tools.jinja"))
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
THINKING = ["<think>", "Hmm, cd.", "</think>"]
TWO_CALLS = [
    '<tool_call>\n{"name": "weather", ',
    '"arguments": {"city": "Os',
    'lo", "days": 2}}\n</tool_call>',
    '\n<tool_call>\n{"name": "weather", "arguments": {"city": ',
    '"Nice", "days": 1}}\n</tool_call>',
]

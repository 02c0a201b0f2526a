"""64 paced clients that ask, hang up, stall and send nonsense, for TENSAI_SOAK_SECONDS (600)."""

import os
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from program import FIXTURES, host
from server import CHAT, post_bytes, read_to_end, user, wait_for

SECONDS = float(os.environ.get("TENSAI_SOAK_SECONDS", "600"))
# Recurrent and attention layers, in a pool so small that replies are paused.
MODEL, POOL = FIXTURES / "qwen3_5", "384K"
ACTIONS = ["plain", "stream", "hang up", "stall", "unread", "bad JSON", "bad HTTP", "too long"]


def make_case(seed):
    text = f"{seed % 4} " * 40 + f"{seed} " * (seed % 13)
    flags = ["-temp", 1, "-seed", seed, "-n", 60, "-json"]
    body = {"messages": user(text), "temperature": 1, "seed": seed, "max_tokens": 60}
    return body, host("run", "-model", MODEL, *flags, text).json["content"]


def act(server, action, body, expected, chance):
    # A prompt that the cache has never seen, and a reply that takes a while.
    fresh = post_bytes({"messages": user(f"{chance.random()}" * 5), "stream": True, "n": 4})
    if action == "plain":
        assert (
            server.request("POST", CHAT, body).json["choices"][0]["message"]["content"] == expected
        )
    elif action == "stream":
        events = server.request("POST", CHAT, {**body, "stream": True}).events
        assert (
            "".join(each["choices"][0]["delta"].get("content", "") for each in events) == expected
        )
    elif action == "hang up":
        with server.connect(fresh) as connection:
            connection.recv(chance.randrange(2))
    elif action == "stall":
        assert read_to_end(server.connect(fresh[: chance.randrange(len(fresh))])) == b""
    elif action == "unread":
        with server.connect(fresh):
            time.sleep(3)
    elif action == "bad JSON":
        server.request("POST", CHAT, chance.randbytes(200)).refusal(400)
    elif action == "bad HTTP":
        assert read_to_end(server.connect(b"\0" + chance.randbytes(50) + b"\r\n\r\n")).startswith(
            b"HTTP/1.1 400"
        )
    else:
        server.chat("Q" * 5000).refusal(400)


def client(server, cases, seed, end):
    chance, counts = random.Random(seed), Counter()
    while time.monotonic() < end:
        time.sleep(chance.uniform(0, 4))
        (action,) = chance.choices(ACTIONS, [4, 4, 2, 1, 1, 1, 1, 1])
        act(server, action, *chance.choice(cases), chance)
        counts[action] += 1
    return counts


def resident_kibibytes(process):
    return int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1])


def test_good_replies_stay_right_and_memory_flat(serve):
    cases = [make_case(seed) for seed in range(24)]
    server = serve(MODEL, "-kv-memory", POOL, "-timeout", 5, "-n", 60)
    process = Path(f"/proc/{server.process.pid}")
    files = len(os.listdir(process / "fd"))
    end = time.monotonic() + SECONDS
    with ThreadPoolExecutor(64) as pool:
        clients = [pool.submit(client, server, cases, seed, end) for seed in range(64)]
        memory = []
        for _ in range(10):
            time.sleep(SECONDS / 10)
            memory.append(resident_kibibytes(process))
        counts = sum((each.result() for each in clients), Counter())

    names = "pauses_total", "evictions_total", "replies_cancelled_total"
    metrics = {name: server.metric(name) for name in names}
    print(f"\n{dict(counts)}\n{metrics}\nresident KiB: {memory}")
    assert set(counts) == set(ACTIONS)
    assert all(metrics.values())
    assert memory[-1] - memory[2] < 2048
    wait_for(lambda: server.metric("replies_running") + server.metric("replies_waiting") == 0)
    wait_for(lambda: len(os.listdir(process / "fd")) == files)

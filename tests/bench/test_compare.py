"""Runs compare.py on stand-in programs that print prepared speeds."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

# Logs its call and prints the next prepared output, or fails if that is empty.
STAND_IN = """#!/bin/sh
echo "{name} $*" >> "{log}"
output="$0.$(grep -c '^{name} ' "{log}")"
[ -s "$output" ] || {{ echo "out of order" >&2; exit 3; }}
cat "$output" >&{stream}
"""
LIMITS = """read GB/s, 2 threads, prefetch    0: 30.0 (small pages) 35.0 (huge pages)
read GB/s, 2 threads, prefetch 4096: 38.0 (small pages) 40.0 (huge pages)
int8 GOP/s, 2 threads, avx2: 500
"""


def host(speed):
    costs = {"weight_bytes": 2e8, "ops_per_token": 5e8}
    return json.dumps([{"backend": "cpu-avx2", "prefill": speed, "decode": speed / 2, **costs}])


def bench(speed):
    return json.dumps([{"avg_ts": speed}]) if speed else ""


def batched(speed):
    return f"log\n| B | S_TG t/s |\n|--|--|\n| 4 | {speed - 1} |\n| 4 | {speed + 1} |\n| 1 | 9 |\n"


class CompareTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" é")))
        self.log = self.folder / "log"
        (self.folder / "m.gguf").touch()

    def program(self, name, outputs, stream=1):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(STAND_IN.format(name=name, log=self.log, stream=stream))
        path.chmod(0o755)
        for number, output in enumerate(outputs, 1):
            Path(f"{path}.{number}").write_text(output)

    def compare(self, flags, status=0):
        script = Path(__file__).absolute().with_name("compare.py")
        command = [sys.executable, script, "m.gguf", "--host", "host", *flags.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def calls(self):
        return self.log.read_text().splitlines()

    def test_each_round_is_compared_with_its_own_fastest_peer(self):
        self.program("host", map(host, [1, 400, 300, 900]))
        self.program("llama/llama-bench", map(bench, [10, 20, 100, 300, 100]))
        self.program("ik/llama-bench", map(bench, [10, 40, None, 30, 200, 100, 200]))
        self.program("limits", [LIMITS] * 3)
        done = self.compare("--llama llama --ik ik --limits limits --rounds 3 --row prefill:64")
        self.assertEqual(
            done.stdout.splitlines()[-1],
            "| m.gguf | prefill 64 | 400.0 (40% of limit, cpu-avx2) | 100.0 (10% of limit, -fa 0) "
            "| 200.0 (20% of limit, -fa 1 -rtr 1) | 2.00 (1.00 to 4.50) |",
        )
        rounds = self.calls()[7:]
        self.assertRegex(rounds[2], "^ik.* -fa 1 -p 64 -n 0 .* -rtr 1$")
        firsts = [call.split()[0] for call in rounds[::4]]
        self.assertEqual(firsts, ["host", "llama/llama-bench", "ik/llama-bench"])

    def test_depth_is_spelled_each_programs_way(self):
        self.program("host", map(host, [1, 100]))
        self.program("llama/llama-bench", map(bench, [2, 1, 10, 25]))
        self.program("ik/llama-bench", map(bench, [20] * 8))
        done = self.compare(
            "--llama llama --ik ik --rounds 1 --row decode:99 --every-setting --json"
        )
        self.assertEqual(json.loads(done.stdout)[0]["ratio"], 2)
        self.assertIn("-p 0 -n 32 -r 2 -depth 99 -parallel 1", self.calls()[0])
        self.assertIn("-p 0 -n 32 -d 99", self.calls()[1])
        self.assertIn("-p 0 -n 0 -gp 99,32", self.calls()[3])

    def test_sequences_share_one_read_of_the_weights(self):
        self.program("host", map(host, [1, 800]))
        self.program("ik/llama-bench", [])
        self.program("ik/llama-batched-bench", map(batched, [5, 5, 5, 5, 100]), stream=2)
        self.program("limits", [LIMITS])
        done = self.compare("--ik ik --limits limits --rounds 1 --row parallel:4 --json")
        (row,) = json.loads(done.stdout)
        self.assertEqual(row["ratio"], 4)
        self.assertEqual(row["programs"]["tensai-host"]["shares_of_limit"], [0.5])

    def test_a_peer_far_behind_runs_only_the_first_pass(self):
        self.program("host", map(host, [1, 400]))
        self.program("llama/llama-bench", map(bench, [10, 20]))
        self.program("ik/llama-bench", map(bench, [100] * 5))
        done = self.compare("--llama llama --ik ik --rounds 1 --row prefill:8 --drop-slow")
        self.assertIn("| 20.0 (one run) | 100.0 (-fa 1) | 4.00 ", done.stdout)

    def test_a_start_is_a_whole_run_of_the_same_number_of_tokens(self):
        self.program("host", [json.dumps({"prompt_tokens": tokens}) for tokens in (3, 3, 3)])
        self.program("ik/llama-bench", [json.dumps([{"n_prompt": 3}])] * 5)
        done = self.compare("--ik ik --rounds 1 --row start:3 --row start:4", status=1)
        self.assertRegex(self.calls()[0], "^host run .* -n 1 .* xxx$")
        self.assertRegex(self.calls()[1], "-p 3 -n 0 -r 1 .* -w 0$")
        self.assertIn("| start and prefill 3 |", done.stdout)
        self.assertIn("read 3 tokens in place of 4", done.stderr)

    def test_a_failure_is_reported_and_keeps_finished_rows(self):
        self.program("host", map(host, [1, 50]))
        self.program("ik/llama-bench", ["not JSON"])
        done = self.compare("--ik ik --rounds 1", status=1)
        self.assertIn("| prefill 512 | 50.0 (cpu-avx2) | failed | none |", done.stdout)
        self.assertIn("cannot read the output", done.stderr)
        self.assertRegex(done.stderr, "error: .* bench .*status 3: out of order")

    def test_usage_errors_name_the_cause(self):
        self.program("host", [])
        self.assertIn("name a peer", self.compare("", status=2).stderr)
        self.assertIn("has no llama-bench", self.compare("--ik .", status=2).stderr)
        self.assertIn("found prefill:0", self.compare("--row prefill:0", status=2).stderr)


if __name__ == "__main__":
    unittest.main()

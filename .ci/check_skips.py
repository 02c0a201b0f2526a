"""Fails if a test in ctest's JUnit report was skipped for any reason but missing hardware."""

import re
import sys
from xml.etree import ElementTree

GTEST_REASON = re.compile(r": Skipped\n(.*)")
PYTEST_REASON = re.compile(r"^SKIPPED \[(\d+)\] .*?(?::\d+)?: (.*)", re.MULTILINE)
UNITTEST_REASON = re.compile(r" \.\.\. skipped ['\"](.*)['\"]$", re.MULTILINE)
PYTHON_TOTAL = re.compile(r"(\d+) skipped\b.* in [\d.]+s|^OK \(skipped=(\d+)", re.MULTILINE)


def skip_reasons(test: ElementTree.Element) -> list[str]:
    """One reason for each skip within a ctest test, which may be a whole Python suite."""
    output = test.findtext("system-out") or ""
    reasons = GTEST_REASON.findall(output) + UNITTEST_REASON.findall(output)
    for count, reason in PYTEST_REASON.findall(output):
        reasons += [reason] * int(count)
    total = sum(int(pytest or unittest) for pytest, unittest in PYTHON_TOTAL.findall(output))
    if test.get("status") in ("notrun", "disabled"):
        total = max(total, 1)
    return reasons + ["no reason given"] * (total - len(reasons))


def main(report: str) -> int:
    faults = [
        f"{test.get('name')} was skipped: {reason}"
        for test in ElementTree.parse(report).iter("testcase")
        for reason in skip_reasons(test)
        if not reason.startswith("hardware:")
    ]
    if faults:
        print(*faults, 'Only a reason that starts with "hardware:" is allowed.', sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

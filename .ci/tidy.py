"""Runs clang-tidy on each source that has not passed before with the same inputs.

A pass is remembered under a hash of the tool's version, its configuration, the compiler's flags and
every file that the source includes. The source and build folders' own paths are left out of it.
"""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

ROOT = Path(__file__).resolve().parent.parent
# Clang's own warnings count too, since the build sees only GCC's.
TIDY = ["clang-tidy-22", "--quiet", "--checks=clang-diagnostic-*"]


class Command(TypedDict):
    directory: str
    file: str
    arguments: list[str]


def sources_in(unit: Path) -> list[Path]:
    """A unity build's unit is a list of includes."""
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', unit.read_text())]


def read_commands(build: Path, sources: set[Path]) -> list[Command]:
    """The sources' compile commands, made alike for builds with and without -Werror.

    Each source of a unity build gets its own, so that it is shown to compile alone too.
    """
    commands = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # The AVX-VNNI build has no code that the AVX2 and AVX-512 ones lack.
        if "-mavxvnni" in entry["command"]:
            continue
        # It ends with: -o OBJECT -c SOURCE
        flags = [flag for flag in shlex.split(entry["command"])[1:-4] if flag != "-Werror"]
        for source in sources.intersection(sources_in(Path(entry["file"]).resolve())):
            compiler = "/usr/bin/clang-22" if source.suffix == ".c" else "/usr/bin/clang++-22"
            arguments = [compiler, *flags, "-Wno-unknown-warning-option", "-c", str(source)]
            commands.append(
                Command(directory=entry["directory"], file=str(source), arguments=arguments)
            )
    return commands


def scan_includes(database: Path, jobs: int) -> dict[Path, set[str]]:
    """The files that each source reads. One that cannot be scanned is left out."""
    scan = subprocess.run(
        [
            "clang-scan-deps-22",
            f"-compilation-database={database}",
            "-format=experimental-full",
            *("-j", str(jobs)),
        ],
        stdout=subprocess.PIPE,
        check=False,
    )
    includes = defaultdict(set)
    for unit in json.loads(scan.stdout)["translation-units"]:
        for command in unit["commands"]:
            includes[Path(command["input-file"]).resolve()].update(command["file-deps"])
    return includes


@functools.cache
def file_hash(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@functools.cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY[0], "--version"], text=True).partition("\n")[0]


def cache_key(source: Path, commands: list[Command], includes: set[str], build: Path) -> str:
    configs = {str(path) for folder in source.parents for path in folder.glob(".clang-tidy")}
    lines = [tidy_version(), " ".join(TIDY)]
    lines += ["\0".join(each["arguments"]) for each in commands if each["file"] == str(source)]
    lines += [f"{path} {file_hash(path)}" for path in includes | configs]
    lines = [line.replace(str(build), "<build>").replace(str(ROOT), "<root>") for line in lines]
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()


def tidy(source: Path, database: Path, record: Path | None) -> bool:
    result = subprocess.run(
        [*TIDY, "-p", database.parent, source], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    elif record:
        record.touch()
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    sources = {source.resolve() for source in options.sources}
    commands = read_commands(options.build, sources)
    unbuilt = sources - {Path(command["file"]) for command in commands}
    for source in sorted(unbuilt):
        print(f"{source} cannot be checked: no target of {options.build} compiles it")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        database = Path(folder, "compile_commands.json")
        database.write_text(json.dumps(commands))
        records = {
            source: options.cache / cache_key(source, commands, includes, options.build)
            for source, includes in scan_includes(database, options.jobs).items()
        }
        passed = {source for source, record in records.items() if record.exists()}
        due = sorted(sources - unbuilt - passed)
        print(f"clang-tidy: {len(due)} to check, {len(passed)} unchanged", flush=True)
        results = list(pool.map(lambda source: tidy(source, database, records.get(source)), due))
    return int(bool(unbuilt) or not all(results))


if __name__ == "__main__":
    sys.exit(main())

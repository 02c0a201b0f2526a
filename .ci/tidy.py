"""Runs clang-tidy on each translation unit that has not passed before with the same inputs.

Sources that are compiled together are checked together, since parsing headers takes the longest.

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
CONFIG = ROOT / ".clang-tidy"
TIDY = ["clang-tidy-22", "--quiet", "--checks=clang-diagnostic-*", f"--config-file={CONFIG}"]
ONLY_FOR_GCC = {"-fvect-cost-model=dynamic"}


class Command(TypedDict):
    directory: str
    file: str
    arguments: list[str]


def sources_in(unit: Path) -> list[Path]:
    """A unity build's unit is a list of includes."""
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', unit.read_text())]


@functools.cache
def standard_library() -> str:
    """Clang would take Debian's, which is older than the build's."""
    libgcc = subprocess.check_output(["g++", "-print-libgcc-file-name"], text=True)
    return f"--gcc-install-dir={Path(libgcc.strip()).resolve().parent}"


def read_commands(build: Path, sources: set[Path]) -> list[Command]:
    """The commands that compile the sources, made alike for builds with and without -Werror."""
    commands = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # The AVX-VNNI build has no code that the AVX2 and AVX-512 ones lack.
        if "-mavxvnni" in entry["command"]:
            continue
        # It ends with: -o OBJECT -c SOURCE
        flags = shlex.split(entry["command"])[1:-4]
        flags = [flag for flag in flags if flag != "-Werror" and flag not in ONLY_FOR_GCC]
        unit = Path(entry["file"]).resolve()
        if sources.isdisjoint(sources_in(unit)):
            continue
        compiler = "/usr/bin/clang-22" if unit.suffix == ".c" else "/usr/bin/clang++-22"
        arguments = [compiler, standard_library(), *flags, "-Wno-unknown-warning-option"]
        # GCC reports these too, and unlike Clang not from within RapidCheck's headers.
        arguments += ["-Wno-deprecated-declarations", "-c", str(unit)]
        commands.append(Command(directory=entry["directory"], file=str(unit), arguments=arguments))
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
    lines = [tidy_version(), " ".join(TIDY)]
    lines += ["\0".join(each["arguments"]) for each in commands if each["file"] == str(source)]
    lines += [f"{path} {file_hash(path)}" for path in includes | {str(CONFIG)}]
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
    units = {Path(command["file"]) for command in commands}
    unbuilt = sources.difference(*map(sources_in, units))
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
        due = sorted(units - passed)
        print(f"clang-tidy: {len(due)} to check, {len(passed)} unchanged", flush=True)
        results = list(pool.map(lambda source: tidy(source, database, records.get(source)), due))
    return int(bool(unbuilt) or not all(results))


if __name__ == "__main__":
    sys.exit(main())

"""Fails if two files define one type name: the linker would silently mix their inline functions."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

NAMESPACE = re.compile(r"namespace ?([\w:]*) \{$")
DEFINITION = re.compile(r"(?:struct|class|enum class) (\w+)(?: final)?(?: : .*)? \{")


def linked_types(source: str) -> Iterator[str]:
    """The types at namespace scope of a formatted file, except in unnamed namespaces."""
    scopes: list[str] = []
    for line in source.splitlines():
        if opened := NAMESPACE.match(line):
            scopes.append(opened[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif (defined := DEFINITION.match(line)) and all(scopes):
            yield "::".join([*scopes, defined[1]])


def main(files: list[str]) -> int:
    places = defaultdict(list)
    for file in files:
        # A plugin is linked alone, and may have a header for each instruction set.
        if not file.startswith("plugins/"):
            for name in set(linked_types(Path(file).read_text())):
                places[name].append(file)
    clashes = {name: found for name, found in places.items() if len(found) > 1}
    for name, found in clashes.items():
        print(f"{name} is defined in {' and '.join(found)}")
    return int(bool(clashes))


if __name__ == "__main__":
    sys.exit(main(sys.argv[2:]))

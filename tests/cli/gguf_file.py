"""A reader and editor of GGUF files that shares nothing with the program's."""

import math
import struct
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

STRING, LIST = 8, 9
FORMATS = dict(enumerate("BbHhIif?--Qqd"))
F32, F16, BF16 = 0, 1, 30


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]  # outermost first, without the axes of size 1
    type: int
    data: memoryview  # to the end of the file

    def values(self) -> Any:
        """Of a float type."""
        stored = {F32: "<f4", F16: "<f2", BF16: "<u2"}[self.type]
        values = np.frombuffer(self.data, stored, math.prod(self.shape)).reshape(self.shape)
        if self.type == BF16:
            return (values.astype("<u4") << 16).view("<f4")
        return values.astype("<f4")


def _encoded(kind: int, value: Any) -> bytes:
    if kind == STRING:
        return struct.pack(f"<Q{len(value.encode())}s", len(value.encode()), value.encode())
    if kind == LIST:
        head = struct.pack("<IQ", value[0][0] if value else 0, len(value))
        return head + b"".join(_encoded(*item) for item in value)
    return struct.pack("<" + FORMATS[kind], value)


def _with_type(value: Any) -> tuple[int, Any]:
    if isinstance(value, list):
        return LIST, [_with_type(item) for item in value]
    return {int: 5, float: 6, bool: 7, str: STRING}[type(value)], value


def edit_gguf(source: Path, folder: Path, changes: dict[str, Any]) -> Path:
    """A copy with other settings, less those that are None."""
    file = GgufFile(source)
    for key, value in changes.items():
        if value is None:
            del file.settings[key]
        else:
            file.settings[key] = _with_type(value)
    return file.write(folder / "edited.gguf")


class GgufFile:
    def __init__(self, path: Path) -> None:
        whole = path.read_bytes()
        self._stream = BytesIO(whole[4:])
        _, tensors, keys = (self._read(kind) for kind in (4, 10, 10))
        # Each value comes with its type, as does each item of a list.
        self.settings = {self._read(STRING): self._typed(self._read(4)) for _ in range(keys)}
        entries, entries_start = [], 4 + self._stream.tell()
        for _ in range(tensors):
            name = self._read(STRING)
            shape = [self._read(10) for _ in range(self._read(4))]
            squeezed = tuple(extent for extent in reversed(shape) if extent != 1)
            entries.append((name, squeezed, self._read(4), self._read(10)))
        data = memoryview(whole)[math.ceil((4 + self._stream.tell()) / 32) * 32 :]
        self.tensors = {name: Tensor(shape, kind, data[at:]) for name, shape, kind, at in entries}
        self._kept = whole[:16], whole[entries_start : 4 + self._stream.tell()], data

    def write(self, path: Path) -> Path:
        """With `settings` as they now are, and every other byte as it was."""
        preamble, entries, data = self._kept
        header = preamble + _encoded(10, len(self.settings))
        for key, (kind, value) in self.settings.items():
            header += _encoded(STRING, key) + _encoded(4, kind) + _encoded(kind, value)
        header += entries
        path.write_bytes(header + bytes(-len(header) % 32) + data)
        return path

    def _typed(self, kind: int) -> tuple[int, Any]:
        return kind, self._read(kind)

    def _read(self, kind: int) -> Any:
        if kind == STRING:
            return self._stream.read(self._read(10)).decode()
        if kind == LIST:
            item = self._read(4)
            return [self._typed(item) for _ in range(self._read(10))]
        layout = struct.Struct("<" + FORMATS[kind])
        return layout.unpack(self._stream.read(layout.size))[0]

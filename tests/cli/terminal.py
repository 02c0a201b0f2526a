"""Runs the program on a pseudo-terminal, whose screen pyte emulates."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import pyte  # type: ignore[import-untyped]
from program import PROGRAM

PASTE_MODE = 2004 << 5  # pyte shifts private modes so


class Terminal:
    def __init__(
        self,
        *words: object,
        within: Sequence[str] = (),
        size: tuple[int, int] = (200, 100),
        variables: Mapping[str, str] | None = None,
    ) -> None:
        kept = {name: os.environ[name] for name in ("XDG_DATA_HOME", "TENSAI_REPACK_GIB")}
        environment = {"TERM": "xterm", "LC_ALL": "C", "HF_HUB_OFFLINE": "1", **kept}
        self.pid, self.keys = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
            command = [*within, PROGRAM, *map(str, words)]
            os.execve(command[0], command, environment | dict(variables or {}))
        os.set_blocking(self.keys, False)
        self.screen = pyte.Screen(*size)
        self.emulator = pyte.ByteStream(self.screen)
        self.written = b""
        self.seen = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            self.status()
        os.close(self.keys)

    def status(self) -> int:
        pid, self.pid = self.pid, 0
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    @property
    def rows(self) -> list[str]:
        """Those of the screen, up to the last that is not blank."""
        return "\n".join(row.rstrip() for row in self.screen.display).rstrip().split("\n")

    @property
    def is_as_usual(self) -> bool:
        echoes = termios.tcgetattr(self.keys)[3] & termios.ECHO
        return bool(echoes) and PASTE_MODE not in self.screen.mode

    def type(self, text: str | bytes) -> None:
        data = text.encode() if isinstance(text, str) else text
        while data:
            readable, writable, _ = select.select([self.keys], [self.keys], [], 120)
            assert readable or writable
            if readable:
                self.read()
            if writable:
                data = data[os.write(self.keys, data[:4096]) :]

    def paste(self, text: str | bytes) -> None:
        """As a terminal does it: with \\r for line ends, and marked only if that was asked for."""
        data = (text.encode() if isinstance(text, str) else text).replace(b"\n", b"\r")
        self.type(b"\x1b[200~" + data + b"\x1b[201~" if PASTE_MODE in self.screen.mode else data)

    def read(self) -> None:
        assert select.select([self.keys], [], [], 120)[0], self.rows
        data = os.read(self.keys, 65536)
        self.written += data
        self.emulator.feed(data)

    def wait_for(self, condition: Callable[[], object]) -> None:
        while not condition():
            self.read()

    def until(self, text: str) -> str:
        """What is written between the text that was last waited for and this one."""
        self.wait_for(lambda: text.encode() in self.written[self.seen :])
        shown = self.written[self.seen :].split(text.encode(), 1)[0]
        self.seen += len(shown) + len(text.encode())
        return shown.decode(errors="replace").replace("\r\n", "\n")

    def prompt(self) -> str:
        """Waits for the next prompt, and gives what came before it."""
        return self.until("\n> ")

    def send(self, text: str = "") -> str:
        """At a prompt, types the text and Enter, and gives what comes before the next."""
        self.type(text + "\r")
        return self.prompt()

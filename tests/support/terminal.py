"""The real command in a real pseudo-terminal, with a person's keys."""

import os
import pty
import select
from contextlib import contextmanager

from tests.support.forking import popen
from tests.support.quiz import command

PROMPT = "[q]uit > "


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self.descriptor, self.shown = process, descriptor, ""

    def screen(self):
        """All that it writes up to its next prompt, or None once it has ended."""
        written = b""
        while not written.endswith(PROMPT.encode()):
            assert select.select([self.descriptor], [], [], 120)[0], written
            try:
                written += os.read(self.descriptor, 65536)
            except OSError:  # how Linux says that the other side has closed
                self.process.wait()
                break
        text = written.decode().replace("\r\n", "\n")
        self.shown += text
        assert "Traceback" not in text, text
        return text if text.endswith(PROMPT) else None

    def press(self, keys):
        os.write(self.descriptor, keys.encode())

    def label(self, is_right, count=None):
        """Labels `count` answers and quits, or labels all. Returns their screens."""
        screens = []
        while screen := self.screen():
            if len(screens) == count:
                self.press("q")
            else:
                screens.append(screen)
                self.press("r" if is_right(screen) else "w")
        return screens


@contextmanager
def terminal(*arguments):
    ours, theirs = pty.openpty()
    process = popen(command(*arguments), stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    try:
        yield Terminal(process, ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)

"""A program in a real pseudo-terminal, with the time at which its output arrived. Linux only."""

import codecs
import fcntl
import os
import re
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

COLUMNS, ROWS = 160, 48
_ESCAPES = re.compile(r"\x1b\[[0-9;?<>=$ ]*[A-Za-z]")


class Terminal:
    def __init__(self, command, env, cwd):
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self._output = []
        self.launched = time.time()
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = subprocess.Popen(command, env=env, cwd=cwd, start_new_session=True, **streams)
        os.close(slave)
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.quit()
        os.close(self._master)

    def _read(self):
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with suppress(OSError):
            while data := os.read(self._master, 1 << 20):
                self._output.append((time.time(), decoder.decode(data)))

    def send(self, keys):
        """Returns when they were sent."""
        sent = time.time()
        os.write(self._master, keys.encode())
        return sent

    def click(self, x, y):
        return self.send(f"\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m")

    def shown(self, pattern, since, patience=90):
        """Seconds from `since` until the pattern was first drawn."""
        at, before = 0, ""
        while time.time() < since + patience:
            for arrived, text in self._output[at:]:
                at += 1
                if arrived >= since:
                    if re.search(pattern, _ESCAPES.sub("", before + text)):
                        return arrived - since
                    before = (before + text)[-400:]
            time.sleep(0.005)
        raise TimeoutError(f"{pattern!r} never showed")

    def quit(self):
        sent = self.send("\x11")
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
        return time.time() - sent

    def status(self, name):
        text = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{name}:\s+(\d+)", text)[1])

    @property
    def peak_megabytes(self):
        return self.status("VmHWM") / 1024

    @property
    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @property
    def sockets(self):
        return sum("socket" in os.readlink(fd) for fd in Path(f"/proc/{self.process.pid}/fd").iterdir())

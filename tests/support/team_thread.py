"""Two quicker ways to run the driver of a `--team` than in a new interpreter.

On a thread, a test can hand it live objects and look at them afterwards. The channel, the commands and the
facts are the real ones. Streams, signals and exits need a real process, which a team in a file gets.
"""

import os
import sys
import threading

from research.engine.team_process import TeamProcess
from research.probe.driver.questions import Driver
from research.probe.patches import install
from tests.support.warm import STRANDS, server_address
from tests.support.warm.client import WarmProcess


class _Thread(threading.Thread):
    def __init__(self, folder, name):
        super().__init__(daemon=True)
        self.driver = Driver(folder, name, has_user=False)
        self.start()

    def run(self):
        try:
            self.driver.serve()
        finally:
            self.driver.close()

    def terminate(self):
        self.driver.on_command({"do": "leave"})

    def poll(self):
        return None if self.is_alive() else 0


class TeamThread(TeamProcess):
    def _start(self, name, has_user, output):
        install()
        return _Thread(self._launch.folder, name)

    def _kill(self):
        self._child.terminate()


class WarmTeamProcess(TeamProcess):
    def _start(self, name, has_user, output):
        python, _, *arguments = self._command(name, has_user)
        with open(os.devnull) as nothing:
            descriptors = {0: nothing.fileno(), 1: output, 2: output, self._output: self._output}
            return WarmProcess(server_address(python, STRANDS), arguments, descriptors)


def process_or_thread(name, *arguments):
    is_live = getattr(sys.modules.get(name.rpartition(":")[0]), "is_live", False)
    return (TeamThread if is_live else WarmTeamProcess)(name, *arguments)

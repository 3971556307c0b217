import os
import subprocess
import sysconfig

import pytest


@pytest.fixture(scope="session")
def run():
    """Run a command with this environment's build tools on the path, and return its output."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])

    def run(*command, cwd=None, **variables):
        environment = os.environ | {"PATH": path} | variables
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
        return done.stdout

    return run

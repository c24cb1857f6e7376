"""Building and running whole HIP programs with `hipclaim-hipcc`."""

import re
import subprocess
import sys
from pathlib import Path

from support.paths import PROJECT

PROGRAMS = PROJECT / "tests/runner/devices/emulator/programs"
HIPCC = Path(sys.executable).with_name("hipclaim-hipcc")


def case_names(name):
    """Those of a source in `PROGRAMS`; cases.hpp there says what a case is."""
    return re.findall(r"^\w*CASE\((\w+)", (PROGRAMS / name).read_text(), re.MULTILINE)


def execute(*command, **options):
    words = list(map(str, command))
    return subprocess.run(words, capture_output=True, text=True, timeout=600, **options)


class Hipcc:
    def __init__(self, folders):
        self._folders, self._built = folders, {}

    def __call__(self, *arguments, **options):
        """The finished process, which has succeeded."""
        done = execute(HIPCC, *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done

    def program(self, name, arch="gfx942", *flags):
        """The path of what is built, once, from a source in `PROGRAMS`."""
        if (key := (name, arch, *flags)) not in self._built:
            output = self._folders.mktemp("program") / Path(name).stem
            self(f"--offload-arch={arch}", *flags, PROGRAMS / name, "-o", output)
            self._built[key] = output
        return self._built[key]

    def passes(self, name, case, arch="gfx942", *flags):
        """What a case prints. It must end well, with nothing reported."""
        done = execute(self.program(name, arch, *flags), case)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout

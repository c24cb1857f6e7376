import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """With a colon in its path, and a function that nothing defines."""
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    library = tmp_path_factory.mktemp("toy") / "a.so:b" / "libtoy.so"
    library.parent.mkdir()
    flags = ["-std=c++17", "-Wall", "-Werror", "-shared", "-fPIC", "-DLAZY", "-Wl,-z,lazy"]
    source = Path(__file__).with_name("toy_plugin.cpp")
    subprocess.run(["g++", *flags, source, "-o", library], check=True)
    return library

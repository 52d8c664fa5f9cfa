"""Where the tests find the programs that they run."""
import os
import shutil
from pathlib import Path

import pytest

# Nothing that works takes this long, however busy the machine.
PATIENCE = float(os.environ.get("TEST_PATIENCE", 20))


def built(name):
    default = Path(__file__).resolve().parents[2] / "build"
    return str(Path(os.environ.get("TEST_BUILD", default), "test/interop", name))


def installed(name):
    path = shutil.which(name, path=os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin")
    if not path:
        pytest.skip(f"{name} is not installed")
    return path

"""One build of a release serves every test of an installed copy."""
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tools import ROOT
from user import CHEAP, Installed, work


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    """A repository of the working tree as it is, since a release holds only what is committed."""
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("a release is made by git from a checkout, and this is not one")
    origin = tmp_path_factory.mktemp("origin")
    names = work("git", "-c", f"safe.directory={ROOT}", "ls-files", "-z", "--cached", "--others",
                 "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, origin / name)
    work("git", "init", cwd=origin)
    work("git", "add", "--force", ".", cwd=origin)
    work("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m",
         "The working tree", cwd=origin)
    return origin.as_uri()


@pytest.fixture(scope="session")
def release(url, tmp_path_factory):
    """Clone, make a tarball, and install and package that. Then delete every source and build."""
    made, scratch = tmp_path_factory.mktemp("made"), tmp_path_factory.mktemp("scratch")
    clone, source, build = scratch / "clone", scratch / "source", scratch / "build"
    work("git", "clone", url, clone)
    work("meson", "setup", scratch / "dist", clone)
    work("meson", "dist", "-C", scratch / "dist", "--no-tests", "--formats=gztar")
    source.mkdir()
    work("tar", "-xf", *scratch.glob("dist/meson-dist/*.tar.gz"), "--strip-components=1",
         cwd=source)
    differences = subprocess.run(["diff", "-rq", "--exclude=.git", clone, source],
                                 capture_output=True, text=True)
    shutil.rmtree(clone)

    work("meson", "setup", build, source, "--prefix", made / "prefix", *CHEAP)
    work("meson", "install", "-C", build)
    package = None
    if os.path.exists("/etc/debian_version"):
        work("meson", "configure", build, "--prefix=/usr")
        work("ninja", "-C", build)
        package = work(source / "packaging/deb", build, made).strip()
    shutil.rmtree(scratch)
    return SimpleNamespace(prefix=made / "prefix", package=package, differences=differences)


@pytest.fixture(scope="session")
def installed(release):
    return Installed(release.prefix)

"""Another meson project fetches dpverbs by its git URL, as the manual says."""
import re
import shutil

import pytest

from tools import ROOT, run
from user import CHEAP, GREETINGS, HELLO, own_libraries_needed, work


def listing(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "doc/install.md").read_text(), re.S)[1]


@pytest.fixture
def project(url, tmp_path):
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects/dpverbs.wrap").write_text(listing("ini").replace("URL", url))
    (tmp_path / "meson.build").write_text(listing("meson"))
    shutil.copy(HELLO, tmp_path)
    return tmp_path


def without(packages, folder):
    """The variables under which pkg-config finds everything else."""
    folder.mkdir()
    for place in run("pkg-config", "--variable=pc_path", "pkg-config").stdout.strip().split(":"):
        for path in (ROOT / place).glob("*.pc"):
            if not path.name.startswith(packages) and not (folder / path.name).exists():
                shutil.copy(path, folder)
    return {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}


def test_it_links_either_way_with_only_the_librarys_dependencies(project):
    # DPDK's own file asks for libibverbs.
    env = without(("dpverbs", "liburing", "librdmacm", "nbdkit"), project / "packages")
    hello = project / "build/hello"
    work("meson", "setup", "build", *CHEAP, "-Ddpverbs:default_library=static", cwd=project,
         env=env)
    work("ninja", "-C", "build", "hello", cwd=project, env=env)
    assert own_libraries_needed(hello) == set()
    assert run(hello).stdout == GREETINGS

    work("meson", "configure", "build", "-Ddpverbs:default_library=shared", cwd=project, env=env)
    work("ninja", "-C", "build", "hello", cwd=project, env=env)
    assert own_libraries_needed(hello) == {"libdpverbs.so.1"}
    assert run(hello).stdout == GREETINGS


def test_a_part_that_is_asked_for_names_what_it_lacks(tmp_path):
    done = run("meson", "setup", tmp_path / "build", ROOT, "-Ddisk=enabled", status=1,
               env=without(("liburing",), tmp_path / "packages"))
    assert re.search("ERROR.*liburing", done.stdout)

"""The Debian package, installed by dpkg where only this test sees it."""
import re
import subprocess

import pytest

from tools import run
from user import GREETINGS, HELLO, assert_dpv_works

# dpkg writes to layers in memory, which end with the mount namespace.
OVER_THE_SYSTEM = """
mount -t tmpfs layers layers
for top in etc usr var; do
    mkdir layers/$top layers/$top.work
    mount -t overlay -o "lowerdir=/$top,upperdir=$PWD/layers/$top,workdir=$PWD/layers/$top.work" \\
        overlay /$top
done
rm -f /var/lib/man-db/auto-update
dpkg --install "$0" >&2
ldconfig -p | grep -q libdpverbs.so.1
dpkg --verify dpverbs >changes
cc "$1" $(pkg-config --cflags --libs dpverbs) -o shared
cc "$1" $(pkg-config --static --cflags --libs dpverbs) -o static
./shared >greetings
./static >>greetings
nbdkit dpverbs --version >&2
"$2"
dpkg --purge dpverbs >&2
find layers/usr -name '*dpv*' >left
"""


@pytest.fixture(scope="module")
def package(release):
    return release.package or pytest.skip("this system is not Debian or one of its kin")


def test_it_works_once_installed_and_leaves_nothing_once_purged(package, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("dpkg needs root, and a mount namespace to keep it from this system")
    (tmp_path / "layers").mkdir()
    assert_dpv_works(tmp_path, "unshare", "--mount", "sh", "-ec", OVER_THE_SYSTEM, package, HELLO,
                     env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    assert (tmp_path / "greetings").read_text() == 2 * GREETINGS
    assert (tmp_path / "left").read_text() == ""
    # A system may be set to leave documents out.
    assert all(re.match(r"missing +/usr/share/(doc|man)/", line)
               for line in (tmp_path / "changes").read_text().splitlines())


def test_it_has_every_file_that_meson_installs(package, installed):
    listing = run("dpkg-deb", "--contents", package).stdout
    packed = {name.removesuffix(".gz") for name in re.findall(r" \./usr/(\S+)", listing)}
    wanted = {str(path.relative_to(installed.prefix)) for path in installed.prefix.glob("**/*")
              if not path.is_dir()}
    assert wanted | {"share/doc/dpverbs/copyright"} <= packed


def test_the_manual_has_no_dead_link_in_it(package, tmp_path):
    run("dpkg-deb", "--extract", package, tmp_path)
    links = [tmp_path / target[1:] if target.startswith("/") else page.parent / target
             for page in tmp_path.glob("usr/share/doc/**/*.md")
             for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert len(links) > 100 and [link for link in links if not link.exists()] == []


def test_it_depends_on_what_is_linked_loaded_and_run(package):
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    names = {re.sub(r"[\d.]+$", "", each.split()[0]) for each in depends.split(",")}
    assert names >= {"libc", "libisal", "liburing", "librte-eal", "librte-net-memif", "nbdkit"}
    assert "dpverbs" not in names

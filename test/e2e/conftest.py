import os
import subprocess

import pytest

pytest.register_assert_rewrite("tools")


@pytest.fixture(scope="session")
def namespaces():
    """The words that run a command in a new network namespace."""
    for words in (["unshare", "-n"], ["unshare", "-Urn"]):
        if not subprocess.run([*words, "true"], stderr=subprocess.DEVNULL).returncode:
            return words
    pytest.skip("this user may not make a network namespace")


@pytest.fixture(params=["memif", "tap", "af_packet"])
def link(request):
    if request.param != "memif":
        request.getfixturevalue("namespaces")
    if request.param == "tap" and not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        pytest.skip("this user may not open /dev/net/tun")
    return request.param

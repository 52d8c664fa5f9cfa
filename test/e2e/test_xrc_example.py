"""The XRC example: one connection, and the SRQs of two processes."""
import re
import uuid

import pytest

from tools import BUILD, run

XRC = BUILD / "app/examples/xrc"
SLOT_SHIFT = 18


@pytest.mark.parametrize("progress", ["auto", "caller"])
def test_one_target_serves_two_processes(progress):
    env = {"DPV_PORT": f"host,name={uuid.uuid4().hex}", "DPV_PROGRESS": progress}
    lines = run(XRC, env=env).stdout.splitlines()
    first, second = (re.fullmatch(r'SRQ (\d+) got "(\w+)" through QP (\d+)', line).groups()
                     for line in lines)
    assert (first[1], second[1]) == ("one", "two") and first[2] == second[2]
    target, own, other = (int(number) >> SLOT_SHIFT for number in (first[2], first[0], second[0]))
    assert target == own != other


def test_all_three_processes_end_if_there_is_no_device():
    assert "nonsense" in run(XRC, env={"DPV_IP": "nonsense"}, status=1).stderr

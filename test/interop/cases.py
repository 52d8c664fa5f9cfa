"""Tables of cases that several files share."""
import pytest

from device import ALL_ACCESS, Access

AT = 1024


def table(names, cases):
    return pytest.mark.parametrize(names, cases.values(), ids=cases.keys())


def without(right):
    return Access.REMOTE_READ if right == Access.LOCAL_WRITE else ALL_ACCESS & ~right


# Each gives an "lkey" or "rkey" that does not grant the right to the eight bytes at AT.
BAD_KEYS = {
    "zero": lambda qp, right, key: 0,
    "low bit flipped": lambda qp, right, key: qp.region[key] ^ 1,
    "high bit flipped": lambda qp, right, key: qp.region[key] ^ 1 << 31,
    "deregistered": lambda qp, right, key: qp.release(qp.register())[key],
    "another PD": lambda qp, right, key: qp.register(pd=qp.other_pd)[key],
    "without the right": lambda qp, right, key: qp.register(access=without(right))[key],
    "starts a byte late": lambda qp, right, key: qp.register(AT + 1, 64)[key],
    "ends a byte early": lambda qp, right, key: qp.register(0, AT + 7)[key],
}
bad_keys = table("bad_key", BAD_KEYS)

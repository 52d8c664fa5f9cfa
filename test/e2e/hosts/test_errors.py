"""No listener, a refusal and an absent host are told apart."""
import pytest

from actors import Member, Share, owner, sharer
from network import FAR, NEAR

SERVED, REFUSED, UNUSED = 7000, 7001, 7002
NOBODY = 99


@pytest.mark.parametrize("application", [owner, sharer])
def test_each_cause_has_its_own_error(network, application):
    a, b = network.router()
    client, server = application(a), application(b)
    server.ask("serve", SERVED)
    server.ask("refuse", REFUSED)
    for version in 4, 6:
        unused = client.try_connect(b.address(version), UNUSED)
        refused = client.try_connect(b.address(version), REFUSED)
        assert (unused["error"], unused["said"]) == ("ECONNREFUSED", "")
        assert (refused["error"], refused["said"]) == ("ECONNABORTED", "busy")
        assert b.address(version) in unused["cause"]
        client.exchange(b.address(version), SERVED)


def test_a_share_with_no_members_has_no_listener(network):
    a, b = network.veth()
    Share(b)
    assert owner(a).try_connect(b.address(), UNUSED)["error"] == "ECONNREFUSED"


def test_an_absent_host_is_unreachable(network):
    """The attempts overlap, as each lasts seconds."""
    a, b = network.router()
    Share(a)
    attempts = []
    for version in 4, 6:
        for subnet in NEAR, FAR:
            own = b.subnet.address(version, 10 + len(attempts))
            for client in Member(a), owner(b, **b.settings([version]) | {"ip": own}):
                client.dial(subnet.address(version, NOBODY), SERVED, timeout_ms=0)
                attempts.append((client, subnet.address(version, NOBODY)))
    for client, address in attempts:
        outcome = client.answer()
        assert outcome["error"] == "EHOSTUNREACH"
        assert address in outcome["cause"]

"""The steps of a connection between the two ends of a pair."""
from random import randbytes

# The room for private data that librdmacm leaves in each message.
REQ, REP, REJ, SIDR_REQ, SIDR_REP = 56, 196, 148, 180, 136


def expect(end, name, status=0, private=None, **fields):
    event = end.ask("event")
    fields |= {"event": f"RDMA_CM_EVENT_{name}", "status": status}
    if private is not None:
        fields["private"] = private.hex()
    assert {key: event.get(key) for key in fields} == fields


def bring_request(pair, space, version, room):
    """Bring a request to the server, and return the client's QP number."""
    client, server = pair
    private = randbytes(room)
    port = server.ask("listen", space, server.address(version), 0)["port"]
    local = client.ask("connect", space, server.address(version), port, 3, 5, private)
    terms = {"qpn": local["qpn"], "responder_resources": 5, "initiator_depth": 3}
    expect(server, "CONNECT_REQUEST", private=private, address=client.address(version),
           port=local["port"], **(terms if space == "tcp" else {}))
    return local["qpn"]


def establish(pair, version):
    client, server = pair
    private = randbytes(REP)
    bring_request(pair, "tcp", version, REQ)
    qpn = server.ask("accept", 4, 2, private)["qpn"]
    expect(client, "ESTABLISHED", private=private, qpn=qpn, responder_resources=2,
           initiator_depth=4)
    expect(server, "ESTABLISHED")

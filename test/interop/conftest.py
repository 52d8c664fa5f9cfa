"""Fixtures. One device serves most tests, each on a QP of its own."""
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("cm_peer", "connection", "device", "groups", "neighbours",
                               "operations", "queue_pair", "roce", "services", "srd", "testbed")

from connection import Connection  # noqa: E402
from device import State  # noqa: E402
from testbed import Testbed  # noqa: E402


@pytest.fixture(scope="session")
def shared_testbed():
    with Testbed() as testbed:
        yield testbed


@pytest.fixture
def testbed(shared_testbed):
    shared_testbed.drain()
    return shared_testbed


@pytest.hookimpl(hookwrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test accounts for every frame, completion, event, change of state and byte of memory."""
    outcome = yield
    if not outcome.excinfo:
        for connection in getattr(pyfuncitem, "connections", []):
            connection.check_nothing_else_happened()


@pytest.fixture
def connect(testbed, request):
    def make(state=State.RTS, credits=True, greets=True, kind=Connection, **attributes):
        connection = stack.enter_context(kind(testbed, **attributes))
        request.node.connections.append(connection)
        connection.establish(state, credits, greets)
        return connection

    request.node.connections = []
    with ExitStack() as stack:
        yield make


@pytest.fixture
def qp(connect):
    return connect()

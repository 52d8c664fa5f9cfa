import pytest

pytest.register_assert_rewrite("actors", "network")


@pytest.fixture
def network(namespaces):
    from network import Network

    with Network(namespaces) as made:
        yield made

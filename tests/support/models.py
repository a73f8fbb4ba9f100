"""Model files written by a test, and the comparison of networks."""

import numpy as np
import pytest

from edge import load_model
from edge.core.errors import InputError


def loaded(path, text, **options):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_model(path, **options)


def refusal(path, text, **options):
    with pytest.raises(InputError) as caught:
        loaded(path, text, **options)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


def assert_same_network(one, other):
    assert one.nodes.keys() == other.nodes.keys()
    for name, node in one.nodes.items():
        twin = other.nodes[name]
        assert (node.states, node.parents) == (twin.states, twin.parents)
        np.testing.assert_allclose(node.table, twin.table, rtol=1e-12)
        assert (node.initial is None) == (twin.initial is None)
        if node.initial is not None:
            np.testing.assert_allclose(node.initial, twin.initial, rtol=1e-12)
    assert {n: (d.states, d.parents) for n, d in one.decisions.items()} == {
        n: (d.states, d.parents) for n, d in other.decisions.items()
    }
    assert {n: (u.parents, u.table.tolist()) for n, u in one.utilities.items()} == {
        n: (u.parents, u.table.tolist()) for n, u in other.utilities.items()
    }

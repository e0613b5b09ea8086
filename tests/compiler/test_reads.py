"""What the bytecode says that a function reads. Each version of Python has other instructions for it."""

import pytest

from jittensor.compiler._reads import reads_of


def reads(body):
    return reads_of(eval(f"lambda a, b: {body}").__code__)


@pytest.mark.parametrize(
    "body",
    [
        "a.x.y",
        "b + a.x.y(b)",
        "(b, a.x.y)",
        "getattr(a.x, 'y')",
        "hasattr(a.x, 'y') and b",
        "b(getattr(a.x, 'y', type(b)))",
        "getattr(a.x, 'y', -1) + 1",
    ],
)
def test_a_chain(body):
    found = reads(body)
    assert (False, "a", ("x", "y")) in found.chains
    assert (found.loose, found.is_reflective) == (frozenset(), False)


@pytest.mark.parametrize("body", ["a[0].y", "a().y", "((a if b else b).y, b(b), b(b))", "(a or b).y", "(c := a, c.y)"])
def test_an_attribute_of_any_value(body):
    assert reads(body).loose == {"y"}


@pytest.mark.parametrize(
    "name", ["b", "'y' + b", "f'y{b}'", "'y%d' % b", "'y{}{}'.format(b, b)", "'y' if b else 'z'", "'y'.upper(), None"]
)
def test_a_computed_name(name):
    assert reads(f"getattr(a, {name})").is_reflective

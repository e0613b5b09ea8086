"""What a release has offered must go on working: tests/public_interface.txt is the record of it."""

import subprocess
import sys

import pytest

from tools.public_interface import Item
from tools.record_interface import breaks, read, render


def test_the_interface_is_as_recorded(pytestconfig):
    # In a process of its own, where no test has defined an operator or set a flag, and PyTorch cannot be imported.
    program = (
        "import runpy, sys; sys.modules['torch'] = None; runpy.run_module('tools.record_interface', None, '__main__')"
    )
    command = [sys.executable, "-c", program, "--check"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def problems(before, after):
    return list(breaks(read(render([Item("nn", "f", before)])), [] if after is None else [Item("nn", "f", after)]))


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("", None, "nn.f is gone"),
        ("(a)", "", "lost its signature"),
        ("(a, b)", "(a)", "`b` was removed"),
        ("(a, b=1)", "(a, c=1)", "`b` was removed"),
        ("(a, b)", "(b, a)", "`a` was removed, renamed or moved"),
        ("(a, b=1)", "(a, c=2, b=1)", "`b` was removed"),
        ("(a, b=1)", "(a, *, b=1)", "`b` was removed"),
        ("(a)", "(a, /)", "`a` was removed"),
        ("(a=1)", "(a=2)", "the default of `a` was 1"),
        ("(*, a=1)", "(*, a)", "the default of `a` was 1"),
        ("(a)", "(a, b)", "`b` is required"),
        ("(a)", "(a, *, b)", "`b` is required"),
        ("(a, **rest)", "(a)", "no longer takes **"),
        ("(*rest)", "(a=1, *rest)", "takes the place"),
        ("(Tensor(a!) self, int[2] size=[1, 1]) -> ()", "(Tensor(a!) self, int[2] size=[1, 2]) -> ()", "was [1, 1]"),
        ("(Tensor self, float p) -> Tensor", "(Tensor self, int p) -> Tensor", "`float p` was removed"),
        ("(Tensor self) -> (Tensor a, Tensor b)", "(Tensor self) -> (Tensor b, Tensor a)", "its results were"),
        ("(*, -j VALUE=None, --jobs VALUE=None)", "(*, --jobs VALUE=None)", "`-j VALUE` was removed"),
    ],
)
def test_a_break_is_seen(before, after, reason):
    assert reason in problems(before, after)[0]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "(a)"),
        ("(a)", "(a, b=1, *, c=2, **rest)"),
        ("(a, b)", "(a, b=1)"),
        ("(a, /)", "(b)"),
        ("(*, a=1, b=2)", "(b=2, *, a=1)"),
        ("(Tensor self) -> Tensor", "(Tensor self, *, int[2] size=[1, 1]) -> Tensor"),
    ],
)
def test_an_addition_is_no_break(before, after):
    assert problems(before, after) == []

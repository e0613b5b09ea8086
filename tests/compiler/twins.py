"""Runs one scenario twice, eagerly and compiled, and compares all that it yields."""

import warnings

import numpy as np

import jittensor as jt


def plain(value):
    if isinstance(value, jt.Tensor):
        data = value.detach().cpu()
        data = data.float() if data.dtype is jt.bfloat16 else data
        return str(value.dtype), value.requires_grad, data.resolve_conj().numpy().copy()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


class Compiler:
    def __init__(self):
        self.made, self.replays = [], 0

    def __call__(self, function, **options):
        self.made.append(jt.compile(function, **options))
        return self.made[-1]

    @property
    def traces(self):
        return sum(each._compiled.trace_count for each in self.made)


def compare(scenario, traces=None, eager_because=None):
    """`scenario(compile)` is a generator. Its results must have the same bits either way."""
    jt.manual_seed(0)
    expected = [plain(each) for each in scenario(lambda function, **options: function)]
    compiler = Compiler()
    jt.manual_seed(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        got = [plain(each) for each in scenario(compiler)]
    assert expected
    np.testing.assert_equal(got, expected)
    said = [str(each.message) for each in caught if str(each.message).startswith("compile: ")]
    if eager_because is None:
        assert said == [], said
        assert compiler.traces
    else:
        assert len(said) == 1
        assert eager_because in said[0], said
    if traces is not None:
        assert compiler.traces == traces, [each._compiled.reasons for each in compiler.made]


def scenario(traces=None, eager_because=None):
    """Makes a test of a scenario."""

    def decorate(function):
        def test():
            compare(function, traces, eager_because)

        return test

    return decorate

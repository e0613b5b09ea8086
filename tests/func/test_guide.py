"""The examples in the manual run, and a compiled transform gives what an eager one does."""

import re

import jittensor as jt
from jittensor.func import grad, vmap


def test_examples(pytestconfig):
    examples = re.findall(
        r"```python\n(.*?)```", (pytestconfig.rootpath / "docs/transforms.md").read_text("utf-8"), re.S
    )
    assert len(examples) == 3
    exec("\n".join(examples), {})


def test_with_compile_inside_and_outside():
    def loss(weight, x):
        return (x @ weight).tanh().sum()

    jt.manual_seed(0)
    eager = vmap(grad(loss), (None, 0))
    for compiled in (jt.compile(eager, fullgraph=True), vmap(grad(jt.compile(loss)), (None, 0))):
        for _ in range(4):
            weight, x = jt.randn(3, 2), jt.randn(5, 3)
            assert jt.allclose(compiled(weight, x), eager(weight, x), atol=1e-5)

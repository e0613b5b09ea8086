"""A compiled transform gives what an eager one does."""

import jittensor as jt
from jittensor.func import grad, vmap


def test_with_compile_inside_and_outside():
    def loss(weight, x):
        return (x @ weight).tanh().sum()

    jt.manual_seed(0)
    eager = vmap(grad(loss), (None, 0))
    for compiled in (jt.compile(eager, fullgraph=True), vmap(grad(jt.compile(loss)), (None, 0))):
        for _ in range(4):
            weight, x = jt.randn(3, 2), jt.randn(5, 3)
            assert jt.allclose(compiled(weight, x), eager(weight, x), atol=1e-5)

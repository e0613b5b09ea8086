import numpy as np
import pytest
from matplotlib.figure import Figure

import jittensor as jt

VECTOR, MATRIX = np.array([3, 1, 4, 1, 5], np.float32), np.arange(15, dtype=np.float32).reshape(5, 3) ** 2
# Each gives the numbers that Matplotlib would draw.
PLOTS = {
    "plot": lambda axes, x: [line.get_xydata() for line in axes.plot(x)],
    "hist": lambda axes, x: axes.hist(x)[0],
    "boxplot": lambda axes, x: [line.get_xydata() for line in axes.boxplot(x)["medians"]],
    "scatter": lambda axes, x: axes.scatter(x, x, c=x).get_offsets(),
    "bar": lambda axes, x: [bar.get_bbox().get_points() for bar in axes.bar(x, x)],
    "imshow": lambda axes, x: axes.imshow(x).get_array(),
}
CASES = [
    *[(name, form) for name in ("plot", "hist", "scatter", "bar") for form in ("vector", "list")],
    *[(name, "matrix") for name in ("plot", "hist", "boxplot", "imshow")],
]


@pytest.mark.parametrize(("name", "form"), CASES)
def test_a_tensor_is_drawn_as_its_array_is(name, form):
    array = MATRIX if form == "matrix" else VECTOR
    tensor = list(jt.from_numpy(array)) if form == "list" else jt.from_numpy(array)
    got, want = (PLOTS[name](Figure().subplots(), data) for data in (tensor, array))
    np.testing.assert_allclose(got, want, rtol=1e-6)


def test_a_tensor_on_the_tape_must_be_detached():
    with pytest.raises(RuntimeError, match="detach"):
        Figure().subplots().plot(jt.from_numpy(VECTOR).requires_grad_())

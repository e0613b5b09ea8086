import re
from pathlib import Path

import pytest
import torch

import jittensor

# Left to --full: the rarer distributions, which compile kernels of their own, and most of the slowest test.
RARE = re.compile(
    "wishart|lkj|lowrank|continuous_?bernoulli|vonmises|generalizedpareto|kumaraswamy|corr_?cholesky|definite"
    "|fishersnedecor|logisticnormal|weibull|inversegamma|cauchy|precision|triangles|batch_of_matrices"
    r"|differences_of_its_cdf|natural_parameters.*\[(?!normal)|gradients_of_samples.*\[(?!(normal|gamma|beta)\])",
    re.IGNORECASE,
)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        ours = [item for item in items if item.path.parent == Path(__file__).parent]
        rare = {item for item in ours if item.path.name != "test_interface.py" and RARE.search(item.name)}
        config.hook.pytest_deselected(items=list(rare))
        items[:] = [item for item in items if item not in rare]


@pytest.fixture(autouse=True)
def default_dtype(request):
    """Numbers then need no kernels of their own, and PyTorch's GeneralizedPareto works in no other dtype."""
    name = request.getfixturevalue("dtype") if "dtype" in request.fixturenames else "float64"
    for library in (jittensor, torch):
        library.set_default_dtype(getattr(library, name))
    yield
    for library in (jittensor, torch):
        library.set_default_dtype(library.float32)

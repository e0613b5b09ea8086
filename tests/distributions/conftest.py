import re
from pathlib import Path

# Each of these compiles kernels that the common distributions do not need.
RARE = re.compile(
    "wishart|lkj|lowrank|continuous_?bernoulli|vonmises|generalizedpareto|kumaraswamy|corr_?cholesky|semidefinite"
    "|fishersnedecor|logisticnormal|weibull|precision|triangles|batch_of_matrices|differences_of_its_cdf",
    re.IGNORECASE,
)


def pytest_collection_modifyitems(config, items):
    """Leave the rare ones to --full."""
    if not config.getoption("--full"):
        rare = {item for item in items if item.path.parent == Path(__file__).parent and RARE.search(item.name)}
        rare = {item for item in rare if item.path.name != "test_interface.py"}
        config.hook.pytest_deselected(items=list(rare))
        items[:] = [item for item in items if item not in rare]

"""PyTorch has a module for each distribution, such as `distributions.normal`. Here they are made from a table."""

from __future__ import annotations

import re
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

from jittensor.distributions._base import Distribution
from jittensor.distributions._relaxed import ExpRelaxedCategorical, LogitRelaxedBernoulli

# The module of any other class is its name in snake case.
_IRREGULAR = {
    "ExpRelaxedCategorical": "relaxed_categorical",
    "ExponentialFamily": "exp_family",
    "FisherSnedecor": "fishersnedecor",
    "LKJCholesky": "lkj_cholesky",
    "LogitRelaxedBernoulli": "relaxed_bernoulli",
    "LowRankMultivariateNormal": "lowrank_multivariate_normal",
    "OneHotCategoricalStraightThrough": "one_hot_categorical",
    "RelaxedOneHotCategorical": "relaxed_categorical",
    "StudentT": "studentT",
}


def add_modules(package: dict[str, Any]) -> None:
    """Give each class of the package its module. An import finds it in `sys.modules`, and pickles name it."""
    offered = [value for value in package.values() if isinstance(value, type) and issubclass(value, Distribution)]
    for cls in (*offered, ExpRelaxedCategorical, LogitRelaxedBernoulli):
        name = _IRREGULAR.get(cls.__name__) or re.sub("(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        path = f"{package['__name__']}.{name}"
        if name not in package:
            package[name] = sys.modules[path] = module_from_spec(ModuleSpec(path, None))
            # `inspect` looks for a class's source in the file of its module.
            vars(package[name]).update(
                __all__=[], __file__=sys.modules[cls.__module__].__file__, Distribution=Distribution
            )
        setattr(package[name], cls.__name__, cls)
        package[name].__all__.append(cls.__name__)
        cls.__module__ = path

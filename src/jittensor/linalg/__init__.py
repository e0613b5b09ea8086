"""Linear algebra: factorisations, solvers, norms and functions of matrices."""

from jittensor.api.namespaces import functions_of as _functions_of
from jittensor.kernels.linalg import LinAlgError as LinAlgError

globals().update(_functions_of("linalg"))

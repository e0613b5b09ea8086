"""Functions for sparse tensors."""

from jittensor.api.namespaces import functions_of as _functions_of
from jittensor.api.typed import tensor_types as _tensor_types
from jittensor.dispatch import aten as _aten
from jittensor.sparse._invariants import check_sparse_tensor_invariants as check_sparse_tensor_invariants
from jittensor.sparse._reductions import log_softmax as log_softmax
from jittensor.sparse._reductions import softmax as softmax
from jittensor.sparse._reductions import sum as sum
from jittensor.sparse._scipy import from_scipy as from_scipy
from jittensor.sparse._scipy import to_scipy as to_scipy
from jittensor.sparse.semi_structured import SparseSemiStructuredTensor as SparseSemiStructuredTensor
from jittensor.sparse.semi_structured import to_sparse_semi_structured as to_sparse_semi_structured

globals().update(_functions_of("sparse") | _tensor_types(is_sparse=True))
spdiags = _aten._spdiags
addmm, mm, spsolve = _aten._sparse_addmm, _aten._sparse_mm, _aten._spsolve

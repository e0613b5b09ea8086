"""What `import jittensor` offers: the operators as functions and methods, and what is written by hand around them.

Importing these modules gives `Tensor` its methods.
"""

import jittensor.autograd  # noqa: F401
from jittensor.api import (  # noqa: F401
    accelerator,
    construction,
    copying,
    decompositions,
    elementwise,
    grids,
    indexing,
    norm,
    numbers,
    numpy_exchange,
    operators,
    ragged,
    sparse,
    spectra,
    storages,
    typed,
    uniques,
)

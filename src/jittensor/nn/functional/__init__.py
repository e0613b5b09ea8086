"""The functions that the modules of `nn` compute."""

from jittensor.nn.functional.activation import *  # noqa: F403
from jittensor.nn.functional.attention import *  # noqa: F403
from jittensor.nn.functional.convolution import *  # noqa: F403
from jittensor.nn.functional.distance import *  # noqa: F403
from jittensor.nn.functional.dropout import *  # noqa: F403
from jittensor.nn.functional.embedding import *  # noqa: F403
from jittensor.nn.functional.linear import *  # noqa: F403
from jittensor.nn.functional.linear_loss import *  # noqa: F403
from jittensor.nn.functional.loss import *  # noqa: F403
from jittensor.nn.functional.margin_loss import *  # noqa: F403
from jittensor.nn.functional.normalization import *  # noqa: F403
from jittensor.nn.functional.padding import *  # noqa: F403
from jittensor.nn.functional.patches import *  # noqa: F403
from jittensor.nn.functional.pooling import *  # noqa: F403
from jittensor.nn.functional.resampling import *  # noqa: F403
from jittensor.nn.functional.scaled import *  # noqa: F403
from jittensor.nn.functional.softmax import *  # noqa: F403

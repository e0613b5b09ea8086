"""The functions that the modules of `nn` compute."""

from jittensor.nn.functional._activation import *  # noqa: F403
from jittensor.nn.functional._attention import *  # noqa: F403
from jittensor.nn.functional._convolution import *  # noqa: F403
from jittensor.nn.functional._distance import *  # noqa: F403
from jittensor.nn.functional._dropout import *  # noqa: F403
from jittensor.nn.functional._embedding import *  # noqa: F403
from jittensor.nn.functional._linear import *  # noqa: F403
from jittensor.nn.functional._linear_loss import *  # noqa: F403
from jittensor.nn.functional._loss import *  # noqa: F403
from jittensor.nn.functional._margin_loss import *  # noqa: F403
from jittensor.nn.functional._normalization import *  # noqa: F403
from jittensor.nn.functional._padding import *  # noqa: F403
from jittensor.nn.functional._patches import *  # noqa: F403
from jittensor.nn.functional._pooling import *  # noqa: F403
from jittensor.nn.functional._resampling import *  # noqa: F403
from jittensor.nn.functional._scaled import *  # noqa: F403
from jittensor.nn.functional._softmax import *  # noqa: F403

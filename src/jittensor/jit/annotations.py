"""Names that TorchScript offered for annotations."""

from typing import Any, Dict, List, Optional, Tuple  # noqa: UP035

__all__ = ["Any", "BroadcastingList1", "BroadcastingList2", "BroadcastingList3", "Dict", "List", "Optional", "Tuple"]

BroadcastingList1 = BroadcastingList2 = BroadcastingList3 = list

"""Carrying an exception from a worker to the main process, even one that cannot be pickled."""

from __future__ import annotations

import pickle
import traceback
from contextlib import suppress


class _Verbatim(str):
    """`KeyError` shows the `repr` of its argument, which would put a traceback on one line."""

    __repr__ = str.__str__


def _name(cls: type) -> tuple[str, str]:
    return cls.__module__.replace("__mp_main__", "__main__"), cls.__qualname__


class Failure:
    def __init__(self, error: Exception, worker_id: int) -> None:
        trace = "".join(traceback.format_exception(error))
        self.text = f"Caught {type(error).__name__} in DataLoader worker process {worker_id}.\nOriginal {trace}"
        # By name, since a class that was defined in a function has no pickle. After a fork, the id tells twins apart.
        self.lineage = [(_name(cls), id(cls)) for cls in type(error).__mro__]
        self.pickled = b""
        with suppress(Exception):
            self.pickled = pickle.dumps(error)

    def exception(self) -> BaseException:
        """Of the original class or else the nearest base that can be made, with the worker's traceback in its text."""
        loaded: list[type[BaseException]] = [Exception]
        for cls in loaded:
            loaded += type.__subclasses__(cls)
        for name, identity in self.lineage:
            namesakes = {id(cls): cls for cls in loaded if _name(cls) == name and cls is not Exception}
            with suppress(Exception):
                cls = namesakes.get(identity) or namesakes.popitem()[1]
                error = cls(_Verbatim(self.text) if issubclass(cls, KeyError) else self.text)
                if self.text in str(error):
                    return error
            with suppress(Exception):
                error = pickle.loads(self.pickled)
                error.add_note(self.text)
                return error
        return RuntimeError(self.text)

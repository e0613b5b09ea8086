"""Unpickling that runs no code of the file's choice, and takes memory in proportion to the file."""

from __future__ import annotations

import _compat_pickle  # type: ignore[import-not-found, unused-ignore]
import pickle
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

from jittensor.core.shapes import Size
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor
from jittensor.serialization._files import DamagedFileError
from jittensor.serialization._names import is_under

# Hashing a tuple recurses without a check, and visits a part as often as it is shared. A long integer is several.
MAX_KEY_PARTS = 1000
# The items that constructors may copy for each byte of the pickle. No honest file has an item copied more than twice.
_COPIES_PER_BYTE = 4
# The note on an error that comes from a device or from the caller's function, and is no fault of the file.
WHILE_PLACING = "It was raised while `load` read a storage and put it on its device."
_safe: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load(weights_only=True)` use these classes and functions. Each may be a pair with its name in the file."""
    entries = list(safe_globals)
    for each in entries:
        _name_of(each)
    _safe.extend([each for each in entries if each not in _safe])


def get_safe_globals() -> list[Any]:
    """What `add_safe_globals` has allowed."""
    return list(_safe)


def clear_safe_globals() -> None:
    """Forget what `add_safe_globals` has allowed."""
    _safe.clear()


class safe_globals:
    """A context in which `load(weights_only=True)` may also use these classes and functions."""

    def __init__(self, safe_globals: Iterable[Any]) -> None:
        self.safe_globals = list(safe_globals)

    def __enter__(self) -> None:
        self._added = [each for each in self.safe_globals if each not in _safe]
        add_safe_globals(self._added)

    def __exit__(self, *exception: object) -> None:
        _safe[:] = [each for each in _safe if each not in self._added]


def _name_of(entry: Any) -> str:
    if isinstance(entry, tuple):
        if len(entry) != 2 or not isinstance(entry[1], str):
            raise ValueError("add_safe_globals: a tuple must hold a class or function, and its full name")
        return entry[1]
    if not hasattr(entry, "__qualname__"):
        raise TypeError(f"add_safe_globals: expected classes and functions, got a {type(entry).__name__}")
    # Ours go by their last name, since PyTorch may define them in another module.
    return f"{'torch' if is_under('jittensor', entry.__module__) else entry.__module__}.{entry.__qualname__}"


def allowed_by_user() -> dict[str, Any]:
    return {_name_of(each): each[0] if isinstance(each, tuple) else each for each in _safe}


def modern_name(module: str, name: str) -> tuple[str, str]:
    """Protocol 2 has the names of Python 2."""
    return _compat_pickle.NAME_MAPPING.get((module, name)) or (_compat_pickle.IMPORT_MAPPING.get(module, module), name)


def _refusal(what: str) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"load: Weights only load failed: {what}. If you trust the file, allow what it needs with "
        "serialization.add_safe_globals or safe_globals, or pass weights_only=False, which lets it run any code"
    )


def _encode(text: str, encoding: str) -> bytes:
    """How protocol 2 spells bytes."""
    if encoding not in ("latin1", "latin-1"):
        raise _refusal("bytes must be encoded as latin1")
    return str.encode(text, "latin1")


def _check_keys(keys: Iterable[Any]) -> None:
    for key in keys:
        parts, words = [key], 0
        for part in parts:
            if isinstance(part, tuple):
                parts += part
            elif isinstance(part, int):
                words += part.bit_length() // 64
            if len(parts) + words > MAX_KEY_PARTS:
                raise _refusal(f"a key has more than {MAX_KEY_PARTS} parts")


_BUILTINS: dict[str, Any] = {
    "collections.OrderedDict": OrderedDict, "collections.Counter": Counter, "builtins.set": set,
    "builtins.bytearray": bytearray, "builtins.bytes": bytes, "builtins.complex": complex, "_codecs.encode": _encode,
}  # fmt: skip
# What the constructors that copy may be given. A number could ask for any length, and so could an expanded tensor.
_COPIED: dict[Any, tuple[type, ...]] = {
    OrderedDict: (list,), Counter: (dict,), set: (list,), bytearray: (bytes, str), bytes: (), Size: (tuple, list),
    complex: (float, int), _encode: (str,),
}  # fmt: skip


def set_attributes(target: Any, state: Any) -> None:
    """Only new attributes: a file may not hide a method or reach a tensor's internals."""
    base = Tensor if isinstance(target, Tensor) else type(target)
    for name, value in state.items():
        if not isinstance(name, str) or hasattr(base, name) or name == "_idle_node":
            raise DamagedFileError(f"it sets a reserved attribute of a {type(target).__name__}")
        target.__dict__[name] = value


_Base: Any = pickle._Unpickler  # the one in Python, whose instructions can be replaced


class GuardedUnpickler(_Base):
    """It calls only what `find_class` gave, and changes only containers and instances of the user's classes."""

    dispatch = dict(_Base.dispatch)  # noqa: RUF012

    def __init__(self, file: Any, length: int, known: dict[str, Any] | None = None, **options: Any) -> None:
        super().__init__(file, **options)
        self.users = allowed_by_user()
        self.known = _BUILTINS | (known or {})
        self.given: set[int] = set()
        self.copies_left = _COPIES_PER_BYTE * length

    def look_up(self, module: str, name: str) -> Any:
        """None if it is not allowed."""
        full = f"{module}.{name}"
        for table, key in ((self.known, full), (self.users, full)):
            if key in table:
                return table[key]
        return self.users.get(f"torch.{name}") if is_under("torch", module) else None

    def find_class(self, module: str, name: str) -> Any:
        module, name = modern_name(module, name)
        if (found := self.look_up(module, name)) is None:
            raise _refusal(f"Unsupported global: GLOBAL {module[:200]}.{name[:200]} was not an allowed global")
        self.given.add(id(found))
        return found

    def load(self) -> Any:
        try:
            return super().load()
        except (OSError, MemoryError):
            raise
        except Exception as error:
            if str(error).startswith("load: ") or WHILE_PLACING in getattr(error, "__notes__", ()):
                raise
            raise DamagedFileError(f"its pickle cannot be read ({type(error).__name__}: {error})") from error

    def _check_call(self, function: Any, arguments: Any) -> None:
        if id(function) not in self.given or type(arguments) is not tuple or function is Tensor:
            raise _refusal(f"it calls a {type(function).__name__} that is not allowed")
        if function not in _COPIED:
            return
        if not all(isinstance(each, _COPIED[function]) for each in arguments):
            raise _refusal(f"it gives {function.__name__} an argument of the wrong type")
        self._spend(sum([len(each) for each in arguments if function is not complex]))
        if arguments and function is set:
            _check_keys(arguments[0])
        elif arguments and function is OrderedDict:
            if not all(type(pair) in (list, tuple) for pair in arguments[0]):
                raise _refusal("it gives OrderedDict something other than pairs")
            _check_keys([pair[0] for pair in arguments[0]])

    def _spend(self, copies: int) -> None:
        self.copies_left -= copies
        if self.copies_left < 0:
            raise _refusal("it copies far more items than it holds")

    def _is_users(self, value: Any) -> bool:
        is_internal = isinstance(value, type | Tensor | UntypedStorage)
        return not is_internal and any(type(value) is each for each in self.users.values())

    def _check_target(self, target: Any, kind: type, keys: Iterable[Any] = ()) -> None:
        if not (isinstance(target, kind) or self._is_users(target)):
            raise _refusal(f"it adds items to a {type(target).__name__}")
        _check_keys(keys)

    def _build(self) -> None:
        target, state = self.stack[-2:]
        if type(target) is OrderedDict and type(state) is dict:
            self._spend(len(state))
            set_attributes(target, self.stack.pop())
        elif self._is_users(target) or type(target) is Ignored:
            self.load_build()
        else:
            raise _refusal(f"it sets the state of a {type(target).__module__}.{type(target).__name__}")

    def _bytearray(self) -> None:
        self.load_binbytes8()  # reads before it allocates
        self.stack[-1] = bytearray(self.stack[-1])

    def _unsupported(self) -> None:
        raise _refusal("it has an instruction that no checkpoint needs")

    dispatch[pickle.BUILD[0]], dispatch[pickle.BYTEARRAY8[0]] = _build, _bytearray
    dispatch.update(dict.fromkeys(pickle.INST + pickle.OBJ + pickle.EXT1 + pickle.EXT2 + pickle.EXT4, _unsupported))
    dispatch.update(dict.fromkeys(pickle.NEWOBJ_EX + pickle.NEXT_BUFFER + pickle.READONLY_BUFFER, _unsupported))


class Ignored:
    """Stands for what PyTorch saves of its compiler's state."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def _check_before(opcodes: bytes, check: Callable[[Any], None]) -> None:
    for opcode in opcodes:

        def run(self: GuardedUnpickler, instruction: Any = _Base.dispatch[opcode]) -> None:
            check(self)
            instruction(self)

        GuardedUnpickler.dispatch[opcode] = run


# After a mark, `stack` has the items since, and `metastack[-1]` what lay below.
_check_before(pickle.REDUCE + pickle.NEWOBJ, lambda self: self._check_call(*self.stack[-2:]))
_check_before(pickle.APPEND, lambda self: self._check_target(self.stack[-2], list))
_check_before(pickle.APPENDS, lambda self: self._check_target(self.metastack[-1][-1], list))
_check_before(pickle.SETITEM, lambda self: self._check_target(self.stack[-3], dict, self.stack[-2:-1]))
_check_before(pickle.SETITEMS, lambda self: self._check_target(self.metastack[-1][-1], dict, self.stack[::2]))
_check_before(pickle.ADDITEMS, lambda self: self._check_target(self.metastack[-1][-1], set, self.stack))
_check_before(pickle.DICT, lambda self: _check_keys(self.stack[::2]))
_check_before(pickle.FROZENSET, lambda self: _check_keys(self.stack))

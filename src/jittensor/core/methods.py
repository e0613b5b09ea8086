"""The base class through which higher layers give tensors their methods. Its generated stub declares them."""


class TensorMethods:
    __slots__ = ()

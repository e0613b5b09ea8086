"""What all distributions share: shapes, validation, and expansion by their declared parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Self, TypeVar, cast

import jittensor as jt
from jittensor.core.shapes import Size
from jittensor.core.tensor import Tensor
from jittensor.dispatch.tracing import tracer
from jittensor.distributions import constraints
from jittensor.distributions.utils import _sum_rightmost, broadcast_all, lazy_property

Shape = Sequence[int]
Value = Tensor | float
Method = TypeVar("Method", bound=Callable[..., Any])
SCALAR = Size()


def lacking(owner: object, name: str) -> NotImplementedError:
    return NotImplementedError(f"{type(owner).__name__} does not implement {name}")


def abstract(name: str) -> Any:
    """A property that subclasses replace, with a property or a plain value."""

    def refuse(self: object) -> None:
        raise lacking(self, name)

    return property(refuse)


def checked(method: Method) -> Method:
    """Makes a method validate its sample, if the distribution validates at all."""

    @wraps(method)
    def checking(self: Distribution, value: Tensor) -> Any:
        if self._validates:
            self._validate_sample(value)
        return method(self, value)

    return cast(Method, checking)


class Distribution:
    """A batch of probability distributions. A sample's shape is `sample_shape + batch_shape + event_shape`."""

    has_rsample: Any = False
    has_enumerate_support: Any = False
    arg_constraints = abstract("arg_constraints")
    support = abstract("support")
    mean = abstract("mean")
    mode = abstract("mode")
    variance = abstract("variance")
    _validate_args = __debug__
    # Besides the declared parameters, `expand` expands the first attributes and passes the second on as they are.
    _batched_attributes: tuple[str, ...] = ()
    _shared_attributes: tuple[str, ...] = ()

    def __init__(
        self, batch_shape: Shape = SCALAR, event_shape: Shape = SCALAR, validate_args: bool | None = None
    ) -> None:
        self._batch_shape = batch_shape if type(batch_shape) is Size else Size(batch_shape)
        self._event_shape = event_shape if type(event_shape) is Size else Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validates:
            self._validate_parameters()
        super().__init__()

    @property
    def _validates(self) -> bool:
        """Validation reads data, so as in PyTorch a trace leaves it out unless it was asked for."""
        return self._validate_args and (tracer() is None or "_validate_args" in vars(self))

    def _set_parameters(self, validate_args: bool | None, **parameters: Value) -> None:
        """Initialise a distribution of scalars, whose parameters broadcast to its batch shape."""
        tensors = broadcast_all(*parameters.values())
        for name, tensor in zip(parameters, tensors, strict=True):
            setattr(self, name, tensor)
        Distribution.__init__(self, tensors[0].shape, SCALAR, validate_args)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their parameters and samples, unless their `validate_args` says."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args: expected True or False, but got {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        return self._event_shape

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        """The same distributions with a larger batch shape. Parameters are viewed, not copied."""
        builtin: Any = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("jittensor.distributions."))
        if builtin.__init__ is Distribution.__init__:
            raise lacking(self, "expand")
        new, state, declared = self._get_checked_instance(builtin, _instance), vars(self), builtin.arg_constraints
        for name in (*(declared if isinstance(declared, dict) else ()), *builtin._batched_attributes):
            if (value := state.get(name)) is not None:
                shape = value.shape if isinstance(value, Tensor) else value.batch_shape
                setattr(new, name, value.expand(Size((*batch_shape, *shape[len(self._batch_shape) :]))))
        for name in builtin._shared_attributes:
            setattr(new, name, state[name])
        Distribution.__init__(new, batch_shape, self._event_shape, validate_args=False)
        if "_validate_args" in vars(self):
            new._validate_args = self._validate_args
        return new

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        """Draw samples, which pass no gradient back."""
        with jt.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        """Draw samples that are differentiable functions of the parameters."""
        raise lacking(self, "rsample")

    def sample_n(self, n: int) -> Tensor:
        warnings.warn("sample_n(n) is deprecated: use sample((n,))", FutureWarning, stacklevel=2)
        return self.sample(Size((n,)))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or the mass at `value`."""
        raise lacking(self, "log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample that is at most `value`."""
        raise lacking(self, "cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise lacking(self, "icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible value, along a new first dimension. Without `expand`, the batch dimensions have size 1."""
        raise lacking(self, "enumerate_support")

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        raise lacking(self, "entropy")

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def _extended_shape(self, sample_shape: Shape = SCALAR) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _spread_over_batch(self, values: Tensor, expand: bool) -> Tensor:
        """A list of events, shaped as `enumerate_support` returns it."""
        values = values.view(len(values), *[1] * len(self._batch_shape), *self._event_shape)
        return values.expand(self._extended_shape((len(values),))) if expand else values

    def _get_checked_instance(self, cls: Any, _instance: Any = None) -> Any:
        if _instance is not None:
            return _instance
        if type(self).__init__ is not cls.__init__:
            raise NotImplementedError(
                f"{type(self).__name__} has an __init__ of its own, so it needs its own expand and not {cls.__name__}'s"
            )
        return self.__new__(type(self))

    def _warn_undeclared(self, name: str) -> None:
        message = f"{type(self)} does not define `{name}`, so it cannot validate: define it or pass validate_args=False"
        warnings.warn(message, stacklevel=4)

    def _validate_parameters(self) -> None:
        try:
            declared = self.arg_constraints
        except NotImplementedError:
            return self._warn_undeclared("arg_constraints")
        for name, constraint in declared.items():
            is_unused = name not in self.__dict__ and isinstance(getattr(type(self), name, None), lazy_property)
            if is_unused or constraints.is_dependent(constraint):
                continue
            if not constraint._holds(value := getattr(self, name)):
                raise ValueError(
                    f"Expected parameter {name} ({type(value).__name__} of shape {tuple(value.shape)}) of distribution "
                    f"{self!r} to satisfy the constraint {constraint!r}, but found invalid values:\n{value}"
                )

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise ValueError("The value argument to log_prob must be a Tensor")
        shape, batch, event = value.shape, self._batch_shape, self._event_shape
        if event and shape[-len(event) :] != event:
            raise ValueError(f"The right-most size of value must match event_shape: {shape} vs {event}.")
        if shape != batch or event:
            expected = (*batch, *event)
            if any(a != b and a != 1 and b != 1 for a, b in zip(reversed(shape), reversed(expected), strict=False)):
                raise ValueError(
                    f"Value is not broadcastable with batch_shape+event_shape: {shape} vs {Size(expected)}."
                )
        try:
            support = self.support
        except NotImplementedError:
            return self._warn_undeclared("support")
        if not support._holds(value):
            raise ValueError(
                f"Expected value argument ({type(value).__name__} of shape {tuple(shape)}) to be within the support "
                f"({support!r}) of the distribution {self!r}, but found invalid values:\n{value}"
            )

    def __repr__(self) -> str:
        declared = () if type(self).arg_constraints is Distribution.arg_constraints else self.arg_constraints
        held = ((name, self.__dict__[name]) for name in declared if name in self.__dict__)
        shown = (
            f"{name}: {value if value.numel() == 1 and not value._is_batched else value.shape}" for name, value in held
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class ExponentialFamily(Distribution):
    """A density `exp(<t(x), θ> - F(θ) + k(x))`. From θ, F and the mean of k, the tape finds entropy and divergence."""

    _natural_params = abstract("_natural_params")
    _mean_carrier_measure = abstract("_mean_carrier_measure")

    def _log_normalizer(self, *natural_params: Any) -> Tensor:
        raise lacking(self, "_log_normalizer")

    def _tangent_at(self, point: Sequence[Value]) -> Tensor:
        """The value at `point` of the plane that touches the log-normalizer at the natural parameters."""
        natural = self._natural_params
        with jt.enable_grad():
            # Copies, so that each derivative is a partial one even if one parameter was computed from another.
            inputs = [value.clone().requires_grad_() for value in natural]
            height = self._log_normalizer(*inputs)
            slopes = jt.autograd.grad(height.sum(), inputs, create_graph=True)
        if not any(value.requires_grad for value in natural):
            height, slopes = height.detach(), tuple(slope.detach() for slope in slopes)
        for slope, start, end in zip(slopes, natural, point, strict=True):
            height = height + _sum_rightmost(slope * (end - start), start.ndim - len(self._batch_shape))
        return height

    def entropy(self) -> Tensor:
        carried = self._mean_carrier_measure
        return self._tangent_at([0.0] * len(self._natural_params)) - carried

"""Recurrent layers, and the cells that take one step of them."""

from __future__ import annotations

import numbers
import warnings
from typing import Any

from jittensor.amp._state import settings as autocast_settings
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn import init
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import new_parameter
from jittensor.nn.utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_Size = tuple[int, int, int]


def _draw_parameters(layer: Module, hidden_size: int) -> None:
    bound = hidden_size**-0.5 if hidden_size > 0 else 0.0
    for parameter in layer.parameters():
        init.uniform_(parameter, -bound, bound)


def _describe(layer: Any, **defaults: Any) -> str:
    """The sizes, and the settings that are not the defaults."""
    changed = [f"{name}={value}" for name, usual in defaults.items() if (value := getattr(layer, name, usual)) != usual]
    return ", ".join([str(layer.input_size), str(layer.hidden_size), *changed])


def _refuse_projection(options: dict[str, Any]) -> None:
    if "proj_size" in options:
        raise ValueError("proj_size argument is only supported for LSTM, not RNN or GRU")


class RNNBase(Module):
    """The parameters and checks of `RNN`, `LSTM` and `GRU`. `mode` is LSTM, GRU, RNN_TANH or RNN_RELU."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size
        self._check_settings(dropout)
        suffixes = ("", "_reverse") if bidirectional else ("",)
        gates, width = _GATES[mode] * hidden_size, proj_size or hidden_size
        self._all_weights: list[list[str]] = []
        for layer in range(num_layers):
            features = width * len(suffixes) if layer else input_size
            shapes: dict[str, tuple[int, ...]] = {"weight_ih": (gates, features), "weight_hh": (gates, width)}
            if bias:
                shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
            if proj_size:
                shapes["weight_hr"] = proj_size, hidden_size
            for suffix in suffixes:
                self._all_weights.append([f"{stem}_l{layer}{suffix}" for stem in shapes])
                for name, shape in zip(self._all_weights[-1], shapes.values(), strict=True):
                    setattr(self, name, new_parameter(shape, device, dtype))
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()

    def _check_settings(self, dropout: Any) -> None:
        if isinstance(dropout, bool) or not isinstance(dropout, numbers.Number) or not 0 <= self.dropout <= 1:
            raise ValueError(f"dropout should be a number in range [0, 1], but got {dropout!r}")
        if self.dropout and self.num_layers == 1:
            message = f"dropout acts between layers, so {dropout=} expects num_layers greater than 1"
            warnings.warn(message, stacklevel=4)
        for name, kind in (("bias", bool), ("batch_first", bool), ("input_size", int), ("hidden_size", int)):
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(f"{name} should be of type {kind.__name__}, got: {type(value).__name__}")
        for name in ("input_size", "hidden_size", "num_layers"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be greater than zero")
        if self.proj_size < 0:
            raise ValueError("proj_size should be a positive integer or zero to disable projections")
        if self.proj_size >= self.hidden_size:
            raise ValueError("proj_size has to be smaller than hidden_size")
        if self.mode not in _GATES:
            raise ValueError(f"Unrecognized RNN mode: {self.mode}")

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    @property
    def _flat_weights(self) -> list[Tensor]:
        # Looked up at each call, so that replaced, pruned and parametrized weights take effect.
        return [getattr(self, name) for name in self._flat_weights_names]

    def flatten_parameters(self) -> None:
        """Does nothing: the kernels read each parameter where it lies."""

    def reset_parameters(self) -> None:
        _draw_parameters(self, self.hidden_size)

    def check_input(self, input: Tensor, batch_sizes: Tensor | None) -> None:
        dtype, ndim = getattr(self, self._flat_weights_names[0]).dtype, 3 if batch_sizes is None else 2
        # Autocast may reconcile the two. If it does not, the operator refuses them.
        if input.dtype is not dtype and not autocast_settings().enabled:
            raise ValueError(f"RNN input dtype ({input.dtype}) does not match weight dtype ({dtype})")
        if input.ndim != ndim:
            raise RuntimeError(f"input must have {ndim} dimensions, got {input.ndim}")
        if (features := input.shape[-1]) != self.input_size:
            raise RuntimeError(
                f"input.size(-1) must be equal to input_size. Expected {self.input_size}, got {features}"
            )

    def get_expected_hidden_size(self, input: Tensor, batch_sizes: Tensor | None) -> _Size:
        batch = input.shape[0 if self.batch_first else 1] if batch_sizes is None else int(batch_sizes[0])
        return self.num_layers * (2 if self.bidirectional else 1), batch, self.proj_size or self.hidden_size

    def check_hidden_size(
        self, hx: Tensor, expected_hidden_size: _Size, msg: str = "Expected hidden size {}, got {}"
    ) -> None:
        if hx.shape != expected_hidden_size:
            raise RuntimeError(msg.format(expected_hidden_size, list(hx.shape)))

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        self.check_input(input, batch_sizes)
        self.check_hidden_size(hidden, self.get_expected_hidden_size(input, batch_sizes))

    def permute_hidden(self, hx: Any, permutation: Tensor | None) -> Any:
        """The state, with its batch in another order."""
        return hx if permutation is None else self._map_state(lambda x: x.index_select(1, permutation), hx)

    def extra_repr(self) -> str:
        return _describe(self, proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False)

    def _map_state(self, function: Any, hx: Any) -> Any:
        return function(hx)

    def _zero_state(self, input: Tensor, batch_sizes: Tensor | None) -> Any:
        return input.new_zeros(self.get_expected_hidden_size(input, batch_sizes))

    def _apply_layers(self, input: Tensor, hx: Any, batch_sizes: Tensor | None, order: Tensor | None) -> Any:
        hx = self._zero_state(input, batch_sizes) if hx is None else hx
        self.check_forward_args(input, hx, batch_sizes)
        layers, hx = getattr(aten, self.mode.lower()), self.permute_hidden(hx, order)
        options = self._flat_weights, self.bias, self.num_layers, self.dropout, self.training, bool(self.bidirectional)
        if batch_sizes is None:
            output, *states = layers(input, hx, *options, self.batch_first)
        else:
            output, *states = layers(input, batch_sizes, hx, *options)
        return output, tuple(states) if self.mode == "LSTM" else states[0]

    def _run(self, input: Tensor | PackedSequence, hx: Any) -> tuple[Any, Any]:
        if isinstance(input, PackedSequence):
            data, hx = self._apply_layers(input.data, hx, input.batch_sizes, input.sorted_indices)
            return PackedSequence(data, *input[1:]), self.permute_hidden(hx, input.unsorted_indices)
        ndim, batch_dim = input.ndim, 0 if self.batch_first else 1
        if ndim not in (2, 3):
            raise ValueError(f"{type(self).__name__}: Expected input to be 2D or 3D, got {ndim}D instead")

        def batched(state: Tensor) -> Tensor:
            if state.ndim != ndim:
                kind = "batched" if ndim == 3 else "unbatched"
                raise RuntimeError(
                    f"For {kind} {ndim}-D input, hx should also be {ndim}-D but got {state.ndim}-D tensor"
                )
            return state if ndim == 3 else state.unsqueeze(1)

        hx = None if hx is None else self._map_state(batched, hx)
        output, hx = self._apply_layers(input if ndim == 3 else input.unsqueeze(batch_dim), hx, None, None)
        return (output, hx) if ndim == 3 else (output.squeeze(batch_dim), self._map_state(lambda x: x.squeeze(1), hx))


class RNN(RNNBase):
    """Elman layers: `h = nonlinearity(weight_ih @ x + bias_ih + weight_hh @ h + bias_hh)`, with tanh or relu.

    After `nonlinearity` it takes `bias`, `batch_first`, `dropout`, `bidirectional`, `device` and `dtype`.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        _refuse_projection(kwargs)
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"Unknown nonlinearity '{nonlinearity}'. Select from 'tanh' or 'relu'.")
        super().__init__(f"RNN_{nonlinearity.upper()}", input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor | PackedSequence, hx: Tensor | None = None) -> tuple[Any, Tensor]:
        """The last layer's output at every step, and every layer's last state."""
        return self._run(input, hx)


class GRU(RNNBase):
    """Layers of gated recurrent units. A weight's rows are those of the reset, update and new gates.

    It takes the arguments of `RNNBase`, but for `mode` and `proj_size`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        _refuse_projection(kwargs)
        super().__init__("GRU", *args, **kwargs)

    def forward(self, input: Tensor | PackedSequence, hx: Tensor | None = None) -> tuple[Any, Tensor]:
        """The last layer's output at every step, and every layer's last state."""
        return self._run(input, hx)


class LSTM(RNNBase):
    """Layers of long short-term memory. A weight's rows are those of the input, forget, cell and output gates.

    It takes the arguments of `RNNBase`, but for `mode`. With `proj_size`, each hidden state is projected to that size.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)

    def get_expected_cell_size(self, input: Tensor, batch_sizes: Tensor | None) -> _Size:
        return *self.get_expected_hidden_size(input, batch_sizes)[:2], self.hidden_size

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        self.check_input(input, batch_sizes)
        for at, size_of in enumerate((self.get_expected_hidden_size, self.get_expected_cell_size)):
            self.check_hidden_size(
                hidden[at], size_of(input, batch_sizes), f"Expected hidden[{at}] size {{}}, got {{}}"
            )

    def forward(
        self, input: Tensor | PackedSequence, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Any, tuple[Tensor, Tensor]]:
        """The last layer's output at every step, and every layer's last hidden and cell states."""
        return self._run(input, hx)

    def _map_state(self, function: Any, hx: Any) -> Any:
        if len(hx) != 2:
            raise RuntimeError(f"LSTM: hx must be a pair of hidden and cell states, but it has {len(hx)} items")
        return function(hx[0]), function(hx[1])

    def _zero_state(self, input: Tensor, batch_sizes: Tensor | None) -> Any:
        return super()._zero_state(input, batch_sizes), input.new_zeros(self.get_expected_cell_size(input, batch_sizes))


class RNNCellBase(Module):
    """The parameters of a cell with `num_chunks` gates."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool, num_chunks: int, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        gates = num_chunks * hidden_size
        self.weight_ih = new_parameter((gates, input_size), device, dtype)
        self.weight_hh = new_parameter((gates, hidden_size), device, dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, new_parameter((gates,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _draw_parameters(self, self.hidden_size)

    def extra_repr(self) -> str:
        return _describe(self, bias=True, nonlinearity="tanh")

    def _step(self, cell: Any, input: Tensor, hx: Any, is_pair: bool = False) -> Any:
        if hx is None:
            states = [input.new_zeros((*input.shape[:-1], self.hidden_size))] * (2 if is_pair else 1)
        else:
            states = list(hx) if is_pair else [hx]
        for position, x in enumerate((input, *states)):
            if x.ndim not in (1, 2):
                name = "hidden" if position else "input"
                raise ValueError(f"{type(self).__name__}: Expected {name} to be 1D or 2D, got {x.ndim}D instead")
        is_batched = input.ndim == 2
        if not is_batched:
            input, states = input.unsqueeze(0), [x.unsqueeze(0) for x in states]
        result = cell(
            input, states if is_pair else states[0], self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        )
        if is_batched:
            return result
        return tuple([x.squeeze(0) for x in result]) if is_pair else result.squeeze(0)


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        if self.nonlinearity not in ("tanh", "relu"):
            raise RuntimeError(f"Unknown nonlinearity: {self.nonlinearity}")
        return self._step(aten.rnn_tanh_cell if self.nonlinearity == "tanh" else aten.rnn_relu_cell, input, hx)


class LSTMCell(RNNCellBase):
    """One step of `LSTM`."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        return self._step(aten.lstm_cell, input, hx, is_pair=True)


class GRUCell(RNNCellBase):
    """One step of `GRU`."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(aten.gru_cell, input, hx)

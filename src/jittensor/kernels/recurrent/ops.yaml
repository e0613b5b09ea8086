# Layers of long short-term memory over a batch of sequences: the outputs and the last states.
- func: lstm.input(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.lstm

# `lstm` over packed sequences.
- func: lstm.data(Tensor data, Tensor batch_sizes, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.lstm_packed

# One step of long short-term memory: the next states.
- func: lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.lstm_cell

# Layers of gated recurrent units over a batch of sequences: the outputs and the last state.
- func: gru.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.gru

# `gru` over packed sequences.
- func: gru.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.gru_packed

# One step of gated recurrent units: the next state.
- func: gru_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.gru_cell

# Layers of Elman units with `tanh` over a batch of sequences: the outputs and the last state.
- func: rnn_tanh.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.rnn_tanh

# `rnn_tanh` over packed sequences.
- func: rnn_tanh.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.rnn_tanh_packed

# One step of Elman units with `tanh`: the next state.
- func: rnn_tanh_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.rnn_tanh_cell

# Layers of Elman units with `relu` over a batch of sequences: the outputs and the last state.
- func: rnn_relu.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.rnn_relu

# `rnn_relu` over packed sequences.
- func: rnn_relu.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.rnn_relu_packed

# One step of Elman units with `relu`: the next state.
- func: rnn_relu_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.rnn_relu_cell

# The rows of a padded batch that lie within `lengths`, step by step, and the number of them in each step.
- func: _pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: packing.pack

# The padded batch of packed sequences, and their lengths.
- func: _pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, Scalar padding_value, int total_length) -> (Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: packing.pad

# One direction of one layer. `gates` is the input's share of them, for every step. `kept` is for the backward pass, if `keeps`.
- func: jittensor::recur(str cell, int[] batch_sizes, bool reverse, Tensor gates, Tensor h, Tensor? c, Tensor weight, Tensor? bias, Tensor? projection, bool keeps) -> (Tensor output, Tensor last_h, Tensor last_c, Tensor kept)
  dispatch:
    CompositeExplicitAutograd: loops.recur

# Advances the states by one step, or by many where `loops._takes_all_steps` says so. All but the weights are contiguous.
- func: jittensor::recurrent_steps(str cell, bool reverse, Tensor gates, Tensor weight, Tensor? bias, Tensor? projection, Tensor(a!) h, Tensor(b!)? c, Tensor(c!) output, Tensor(d!)? kept) -> ()
  dispatch:
    CPU: cpu.steps
    CUDA: portable.step
    Meta: meta.step

# Takes the states' gradients back through the same steps. All but the weights are contiguous.
- func: jittensor::recurrent_steps_backward(str cell, bool reverse, Tensor grad_output, Tensor kept, Tensor weight, Tensor? projection, Tensor(a!) grad_h, Tensor(b!)? grad_c, Tensor(c!) grad_gates, Tensor(d!)? grad_hidden, Tensor(e!)? grad_projected) -> ()
  dispatch:
    CPU: cpu.steps_backward
    CUDA: portable.step_backward
    Meta: meta.step

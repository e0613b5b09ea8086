# `softmax(query @ key.mT * scale + attn_mask, -1) @ value`, where `scale` is `1 / sqrt(query.shape[-1])` by default.
# A bool mask is true where a query may see a key; with `is_causal`, query i sees keys 0 to i. A query that sees no key
# gives zeros. With `enable_gqa`, consecutive query heads (dimension -3) share a head of `key` and `value`.
- func: scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor
  python_module: nn
  variants: function
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: composite.scaled_dot_product_attention
  autogen: scaled_dot_product_attention.out

# Attention block by block. `statistics[..., 0, i]` is the greatest score of query i, and
# `statistics[..., 1, i]` the reciprocal of its softmax's denominator. A `seed` is for dropout.
- func: jittensor::attention(Tensor query, Tensor key, Tensor value, Tensor? mask, bool is_causal, float? scale, bool enable_gqa, Tensor? seed, float? dropout_p) -> (Tensor output, Tensor statistics)
  dispatch:
    CPU: cpu.attention
    CUDA: cuda.attention
    Meta: meta.attention

# The gradients of query, key and value, before they are summed over broadcast dimensions.
- func: jittensor::attention_backward(Tensor grad, Tensor output, Tensor statistics, Tensor query, Tensor key, Tensor value, Tensor? mask, bool is_causal, float? scale, bool enable_gqa, Tensor? seed, float? dropout_p) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu.attention_backward
    CUDA: cuda.attention_backward
    Meta: meta.attention_backward

# What dropout multiplies each of `weights` by, in `attention` with that `seed`.
- func: jittensor::attention_dropout(Tensor weights, Tensor seed, float p) -> Tensor
  dispatch:
    CPU, CUDA: dropout.factors
    Meta: meta.dropout_factors

# Attention within each sequence. Operands are [sequences, rows, heads, features]; or with offsets, packed as
# [rows, heads, features]; or with `pages`, keys and values are [pages, rows, heads, features]. `limits` are the fields
# of `sequences.Limits`. `statistics` are those of `attention`, as [(sequences,) heads, 2, rows].
- func: jittensor::sequence_attention(Tensor query, Tensor key, Tensor value, Tensor? bias, Tensor? slopes, Tensor? query_offsets, Tensor? key_offsets, Tensor? key_counts, Tensor? pages, int[6] limits, float? scale, Tensor? seed, float? dropout_p) -> (Tensor output, Tensor statistics)
  dispatch:
    CPU: cpu.sequence_attention
    CUDA: cuda.sequence_attention
    Meta: meta.sequence_attention

# The gradients of query, key and value.
- func: jittensor::sequence_attention_backward(Tensor grad, Tensor output, Tensor statistics, Tensor query, Tensor key, Tensor value, Tensor? bias, Tensor? slopes, Tensor? query_offsets, Tensor? key_offsets, Tensor? key_counts, Tensor? pages, int[6] limits, float? scale, Tensor? seed, float? dropout_p) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu.sequence_attention_backward
    CUDA: cuda.sequence_attention_backward
    Meta: meta.sequence_attention_backward

# The logarithm of each softmax's denominator, or `unseeing` for a query that sees no key.
- func: jittensor::attention_logsumexp(Tensor statistics, float unseeing) -> Tensor
  dispatch:
    CPU, CUDA: portable.logsumexp
    Meta: meta.logsumexp

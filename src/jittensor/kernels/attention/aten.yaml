# Attention on [batch, rows, heads, features], or with offsets on packed [rows, heads, features]. `is_causal` and the
# window are aligned to the last query and key. See docs/attention.md.
- func: _flash_attention_forward(Tensor query, Tensor key, Tensor value, Tensor? cum_seq_q, Tensor? cum_seq_k, SymInt max_q, SymInt max_k, float dropout_p, bool is_causal, bool return_debug_mask, *, float? scale=None, SymInt? window_size_left=None, SymInt? window_size_right=None, Tensor? seqused_k=None, Tensor? alibi_slopes=None, Tensor? block_table=None, int? num_splits=None) -> (Tensor output, Tensor softmax_logsumexp, Tensor rng_state, Tensor unused, Tensor debug_attn_mask)
  variants: function
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: flash.forward

# The gradients of query, key and value in `_flash_attention_forward`.
- func: _flash_attention_backward(Tensor grad_out, Tensor query, Tensor key, Tensor value, Tensor out, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, float dropout_p, bool is_causal, Tensor rng_state, Tensor unused, *, float? scale=None, SymInt? window_size_left=None, SymInt? window_size_right=None) -> (Tensor, Tensor, Tensor)
  variants: function
  dispatch:
    CompositeImplicitAutograd: flash.backward

# `_flash_attention_forward` on float8 operands, each times its descale for the sequence and head of keys.
- func: _flash_attention_forward.quantized(Tensor query, Tensor key, Tensor value, Tensor? cum_seq_q, Tensor? cum_seq_k, SymInt max_q, SymInt max_k, float dropout_p, bool is_causal, bool return_debug_mask, Tensor? q_descale, Tensor? k_descale, Tensor? v_descale, *, float? scale=None, SymInt? window_size_left=None, SymInt? window_size_right=None, Tensor? seqused_k=None, Tensor? alibi_slopes=None) -> (Tensor output, Tensor softmax_logsumexp, Tensor rng_state, Tensor unused, Tensor debug_attn_mask)
  variants: function
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: flash.quantized_forward

# `_flash_attention_forward` on [batch, heads, rows, features].
- func: _scaled_dot_product_flash_attention(Tensor query, Tensor key, Tensor value, float dropout_p=0.0, bool is_causal=False, bool return_debug_mask=False, *, float? scale=None) -> (Tensor output, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, Tensor rng_state, Tensor unused, Tensor debug_attn_mask)
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: flash.heads_first

# `_flash_attention_forward.quantized` on [batch, heads, rows, features].
- func: _scaled_dot_product_flash_attention.quantized(Tensor query, Tensor key, Tensor value, Tensor? q_descale, Tensor? k_descale, Tensor? v_descale, float dropout_p=0.0, bool is_causal=False, bool return_debug_mask=False, *, float? scale=None) -> (Tensor output, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, Tensor rng_state, Tensor unused, Tensor debug_attn_mask)
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: flash.heads_first_quantized

# The gradients of query, key and value in `_scaled_dot_product_flash_attention`.
- func: _scaled_dot_product_flash_attention_backward(Tensor grad_out, Tensor query, Tensor key, Tensor value, Tensor out, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, float dropout_p, bool is_causal, Tensor philox_seed, Tensor philox_offset, *, float? scale=None) -> (Tensor grad_query, Tensor grad_key, Tensor grad_value)
  variants: function
  dispatch:
    CompositeImplicitAutograd: flash.heads_first_backward

# `scaled_dot_product_attention` on [batch, heads, rows, features], and the logarithm of each softmax's denominator.
- func: _scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, Tensor value, float dropout_p=0.0, bool is_causal=False, *, Tensor? attn_mask=None, float? scale=None) -> (Tensor output, Tensor logsumexp)
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: composite.flash_for_cpu

# The gradients of query, key and value in `_scaled_dot_product_flash_attention_for_cpu`.
- func: _scaled_dot_product_flash_attention_for_cpu_backward(Tensor grad_out, Tensor query, Tensor key, Tensor value, Tensor out, Tensor logsumexp, float dropout_p, bool is_causal, *, Tensor? attn_mask=None, float? scale=None) -> (Tensor grad_query, Tensor grad_key, Tensor grad_value)
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.flash_for_cpu_backward

# Attention on [batch, rows, heads, features], with a bias; with offsets, on one batch of packed rows.
# `custom_mask_type` is 0 for none, 1 for causal from the top left, and 2 from the bottom right.
- func: _efficient_attention_forward(Tensor query, Tensor key, Tensor value, Tensor? bias, Tensor? cu_seqlens_q, Tensor? cu_seqlens_k, SymInt? max_seqlen_q, SymInt? max_seqlen_k, float dropout_p, int custom_mask_type, bool compute_log_sumexp=False, *, float? scale=None, Tensor? seqlen_k=None, int? window_size=None) -> (Tensor output, Tensor logsumexp, Tensor philox_seed, Tensor philox_offset, SymInt max_seqlen_batch_q, SymInt max_seqlen_batch_k)
  variants: function
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: efficient.forward

# The gradients of query, key, value and bias in `_efficient_attention_forward`.
- func: _efficient_attention_backward(Tensor grad_out_, Tensor query, Tensor key, Tensor value, Tensor? bias, Tensor out, Tensor? cu_seqlens_q, Tensor? cu_seqlens_k, SymInt max_seqlen_q, SymInt max_seqlen_k, Tensor logsumexp, float dropout_p, Tensor philox_seed, Tensor philox_offset, int custom_mask_type, bool bias_requires_grad, *, float? scale=None, int? num_splits_key=None, int? window_size=None, bool shared_storage_dqdkdv=False) -> (Tensor, Tensor, Tensor, Tensor)
  variants: function
  dispatch:
    CompositeImplicitAutograd: efficient.backward

# `_efficient_attention_forward` on [batch, heads, rows, features].
- func: _scaled_dot_product_efficient_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_bias, bool compute_log_sumexp, float dropout_p=0.0, bool is_causal=False, *, float? scale=None) -> (Tensor output, Tensor log_sumexp, Tensor philox_seed, Tensor philox_offset)
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: efficient.heads_first

# The gradients of query, key, value and bias in `_scaled_dot_product_efficient_attention`.
- func: _scaled_dot_product_efficient_attention_backward(Tensor grad_out_, Tensor query, Tensor key, Tensor value, Tensor attn_bias, Tensor out, Tensor logsumexp, Tensor philox_seed, Tensor philox_offset, float dropout_p, bool[4] grad_input_mask, bool is_causal=False, *, float? scale=None) -> (Tensor, Tensor, Tensor, Tensor)
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: efficient.heads_first_backward

# Attention by its plain formula, and the whole matrix of its weights.
- func: _scaled_dot_product_attention_math(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, Tensor? dropout_mask=None, *, float? scale=None, bool enable_gqa=False) -> (Tensor, Tensor)
  variants: function
  tags: nondeterministic_seeded
  dispatch:
    CompositeImplicitAutograd: composite.plain_attention

# `softmax`, but with zeros where every element along the dimension is -inf.
- func: _safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.safe_softmax

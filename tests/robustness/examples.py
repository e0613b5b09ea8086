"""Arguments that fit one another, by name, for the operators that neither the table nor a guess calls rightly."""

import numpy as np

import jittensor
from tests.robustness.operands import Operand


def floats(*shape, dtype="float32", layout="strided"):
    return Operand(shape, dtype, np.array([0.5, 1.0, 0.0, 0.25, 2.0]), layout=layout)


def integers(values, dtype="int64"):
    return Operand(np.shape(values), dtype, np.ravel(values))


def _compressed(layout, values, size):
    starts, places = integers([0, 2, 2, 3]), integers([0, 2, 1])
    named = dict.fromkeys(("compressed_indices", "compressed_idx", "crow_indices", "ccol_indices"), starts)
    named |= dict.fromkeys(("plain_indices", "plain_idx", "col_indices", "row_indices"), places)
    named |= {"cdim": 3, "dim": 3, "nnz": 3, "dense_dim": 0, "index_dtype": jittensor.int64}
    return named | {"values": values, "size": size, "layout": layout, "blocksize": values.shape[1:]}


def _attention(*shape):
    named = dict.fromkeys(("grad_out", "grad_out_", "query", "key", "value", "out"), floats(*shape))
    named |= dict.fromkeys(("max_q", "max_k", "max_seqlen_q", "max_seqlen_k"), 4)
    named |= dict.fromkeys(("philox_seed", "philox_offset", "unused"), integers(0))
    named |= dict.fromkeys(("cum_seq_q", "cum_seq_k"), integers([0, 4], "int32"))
    named |= {"logsumexp": floats(2, 4, 4), "attn_bias": floats(2, 4, 4, 4), "rng_state": integers([1, 2], "uint64")}
    return named | {"dropout_p": 0.0, "custom_mask_type": 0, "bias": None, "cu_seqlens_q": None, "cu_seqlens_k": None}


def _recurrent(gates, state):
    weights = {"w_ih": floats(3 * gates, 4), "w_hh": floats(3 * gates, 3)}
    weights |= {"b_ih": floats(3 * gates), "b_hh": floats(3 * gates)}
    named = {"input": floats(2, 4), "data": floats(5, 4), "batch_sizes": integers([2, 2, 1]), "has_biases": True}
    named |= {"params": tuple(weights.values()), "num_layers": 1, "dropout": 0.0, "bidirectional": False}
    return named | weights | {"hx": (state, state) if gates == 4 else state}


def _scaled(*groups):
    operands = {"self": floats(4, 32, dtype="float8_e4m3fn"), "mat2": floats(*groups, 32, 8, dtype="float8_e4m3fn")}
    scales = (floats(4), floats(*groups, 8)) if groups else (floats(4, 1), floats(1, 8))
    named = {"scale_a": scales[:1], "scale_b": scales[1:], "recipe_a": (1,), "recipe_b": (1,), "out": floats(0)}
    named |= {"swizzle_a": (), "swizzle_b": (), "contraction_dim": (), "bias": None, "out_dtype": jittensor.float32}
    return operands | named | {"offs": integers([1, 4], "int32")}


_CHANNELS = {"scale": floats(2), "scales": floats(2), "zero_point": integers([0, 1]), "zero_points": integers([0, 1])}
_BAGS = {"indices": integers([0, 2, 1]), "offsets": integers([0, 2]), "offset2bag": integers([0, 0, 1])}
_BAGS |= {"bag_size": integers([2, 1]), "maximum_indices": integers([[0, 2], [1, 1]]), "per_sample_weights": None}
_STATISTICS = dict.fromkeys(("running_mean", "running_var", "weight", "sum_dy", "sum_dy_xmu"), floats(3))
_STATISTICS |= {"input": floats(2, 3, 4), "grad_out": floats(2, 3, 4), "counts": floats(2)}
_COO, _CSR = floats(4, 4, layout="sparse_coo"), floats(4, 4, layout="sparse_csr")
_OFFSETS = integers([0, 2, 5])
_JAGGED = {"offsets": _OFFSETS, "dense": floats(2, 3, 4), "padded": floats(2, 3, 4), "self": floats(5, 4)}
# By family.
EXAMPLES = {
    "sparse": [
        {"indices": integers([[0, 1, 2], [2, 0, 1]]), "values": floats(3), "size": (3, 4), "sparse_dim": 2,
         "dense_dim": 0, "layout": jittensor.sparse_coo},
        _compressed(jittensor.sparse_csr, floats(3), (3, 3)),
        _compressed(jittensor.sparse_csc, floats(3), (3, 3)),
        _compressed(jittensor.sparse_bsr, floats(3, 2, 2), (6, 6)),
        _compressed(jittensor.sparse_bsc, floats(3, 2, 2), (6, 6)),
        {"self": floats(4, 4), "mask": _COO},
        {"self": _COO, "size": (5, 5), "sparse_dim": 2, "dense_dim": 0},
        {"diagonals": floats(2, 4), "offsets": integers([0, -1]), "shape": (4, 4)},
    ],
    "amp": [{"self": floats(1), "growth_tracker": integers([1], "int32"), "found_inf": floats(1), "out": floats(1)}],
    "random": [
        {"key": integers([1, 2], "uint64"), "self": floats(3, 5), "high": integers(5)},
        {"key": integers([[[1, 2]]] * 3, "uint64"), "self": floats(3, 5)},
    ],
    "attention": [
        _attention(2, 4, 4, 8),
        _attention(2, 4, 4, 8) | {"logsumexp": floats(2, 4, 32)},
        _attention(4, 2, 8) | {"logsumexp": floats(2, 4)},
    ],
    "recurrent": [_recurrent(gates, state) for gates in (1, 3, 4) for state in (floats(2, 3), floats(1, 2, 3))],
    "scaled": [_scaled(), _scaled(2)],
    "quantized": [
        _CHANNELS | {"self": floats(2, 3, dtype="uint8"), "tensors": (floats(3), floats(2, 2)), "size": (2, 3),
                     "axis": 0, "dtype": jittensor.quint8},
    ],
    "weights": [
        {"self": floats(8, 64, dtype="uint8"), "innerKTiles": 2},
        {"self": floats(2, 64), "mat2": floats(1, 2, 32, 1, dtype="int32"), "qGroupSize": 32,
         "qScaleAndZeros": floats(2, 8, 2)},
        {"input": floats(2, 64), "weight": floats(64, 64, dtype="uint8"), "scale": floats(64), "bias": None},
        {"input": floats(5), "mat1": floats(5, 22), "mat1_meta": floats(5, 3, dtype="int16"), "mat2": floats(44, 3)},
    ],
    "index": [_BAGS | {"grad": floats(2, 2), "num_weights": 3, "mode": mode} for mode in range(3)],
    "norm": [
        _STATISTICS | {"mean": floats(2, 3), "invstd": floats(2, 3), "count": 4},
        _STATISTICS | {"mean": floats(3), "invstd": floats(3), "count": integers([4, 4], "int32")},
    ],
    "sparse_ops": [_BAGS | {"self": x, "out": x, "grad": floats(3, 2), "num_weights": 3} for x in (_COO, _CSR)],
    "sparse_products": [
        {"self": x, "out": x, "sparse": x, "mat1": y, "mat2": floats(4, 4), "dense": floats(4, 4), "reduce": "amax"}
        for x in (_COO, _CSR) for y in (x, floats(4, 4))
    ],
    "nested": [
        _JAGGED,
        _JAGGED | {"offsets": (_OFFSETS,), "values": floats(5, 4), "nested_size": integers([[2, 4], [3, 4]])},
    ],
}  # fmt: skip

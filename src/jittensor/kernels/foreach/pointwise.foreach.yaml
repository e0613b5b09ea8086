# Which pointwise operators get which `_foreach_` overloads; schema/foreach.py says what each overload takes.
# After an overload stand the names that ATen gives to its last operands.
- operators: >
    abs acos asin atan ceil cos cosh erf erfc exp expm1 floor frac lgamma log log10 log1p log2 neg reciprocal round
    rsqrt sigmoid sign sin sinh sqrt tan tanh trunc
  overloads: {"": ""}

- operators: add mul div
  overloads: {Scalar: scalar, List: other, ScalarList: scalars, Tensor: other}

- operators: sub clamp_max clamp_min jittensor::maximum jittensor::minimum
  overloads: {Scalar: scalar, List: other, ScalarList: scalars}

- operators: addcdiv addcmul
  overloads: {Scalar: value, ScalarList: scalars, Tensor: scalars}

- operators: lerp
  overloads: {Scalar: tensors1 weight, List: tensors1 weights, ScalarList: tensors1 weight}

- operators: pow
  overloads: {Scalar: exponent, List: exponent, ScalarList: exponent, ScalarAndTensor: ""}

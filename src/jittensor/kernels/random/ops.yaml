# Fills with uniform numbers from `from` up to but not including `to`.
- func: uniform_(Tensor(a!) self, float from=0, float to=1, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.uniform_
    Meta: meta.uniform_
  tags: nondeterministic_seeded

# Fills with normal numbers.
- func: normal_(Tensor(a!) self, float mean=0, float std=1, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.normal_
    Meta: meta.normal_
  tags: nondeterministic_seeded

# Fills with exponential numbers of the rate `lambd`.
- func: exponential_(Tensor(a!) self, float lambd=1, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.exponential_
    Meta: meta.exponential_
  tags: nondeterministic_seeded

# Fills with numbers whose logarithms are normal, with that `mean` and `std`.
- func: log_normal_(Tensor(a!) self, float mean=1, float std=2, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.log_normal_
    Meta: meta.log_normal_
  tags: nondeterministic_seeded

# Fills with Cauchy numbers of a `median` and the half width `sigma`.
- func: cauchy_(Tensor(a!) self, float median=0, float sigma=1, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.cauchy_
    Meta: meta.cauchy_
  tags: nondeterministic_seeded

# Fills with the number of trials up to and including the first success, which has the probability `p`.
- func: geometric_(Tensor(a!) self, float p, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.geometric_
    Meta: meta.geometric_
  tags: nondeterministic_seeded

# Fills with 1 at the probability `p`, and else with 0.
- func: bernoulli_.Tensor(Tensor(a!) self, Tensor p, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.bernoulli_each_
    Meta: meta.bernoulli_each_
  tags: nondeterministic_seeded

- func: bernoulli_.float(Tensor(a!) self, float p=0.5, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.bernoulli_
    Meta: meta.bernoulli_
  tags: nondeterministic_seeded

# Fills with uniform integers from `from`, or 0, up to but not including `to`, or as far as the dtype holds them all.
- func: random_.from(Tensor(a!) self, int from, int? to, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.random_between_
  tags: nondeterministic_seeded

- func: random_.to(Tensor(a!) self, int to, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.random_below_
  tags: nondeterministic_seeded

- func: random_(Tensor(a!) self, *, Generator? generator=None) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.random_
  tags: nondeterministic_seeded

# Fills with `span` integers from `low` on. They are scalars, so that a new range needs no new plan.
- func: jittensor::integers_(Tensor(a!) self, Scalar low, Scalar span, Generator? generator) -> Tensor(a!)
  dispatch:
    CPU, CUDA: portable.integers_
    Meta: meta.integers_

# Uniform numbers from 0 up to but not including 1.
- func: rand(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.rand
    Meta: meta.drawn
  autogen: rand.out
  tags: [core, nondeterministic_seeded]

- func: rand.generator(SymInt[] size, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.rand_from
    Meta: meta.drawn_from
  autogen: rand.generator_out
  tags: nondeterministic_seeded

# Uniform numbers from 0 up to but not including 1, in a tensor like another.
- func: rand_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.rand_like
  autogen: rand_like.out
  tags: nondeterministic_seeded

- func: rand_like.generator(Tensor self, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.rand_like_from
  autogen: rand_like.generator_out
  tags: nondeterministic_seeded

# Normal numbers of mean 0 and variance 1.
- func: randn(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.randn
    Meta: meta.drawn
  autogen: randn.out
  tags: [core, nondeterministic_seeded]

- func: randn.generator(SymInt[] size, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.randn_from
    Meta: meta.drawn_from
  autogen: randn.generator_out
  tags: nondeterministic_seeded

# Normal numbers of mean 0 and variance 1, in a tensor like another.
- func: randn_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randn_like
  autogen: randn_like.out
  tags: nondeterministic_seeded

- func: randn_like.generator(Tensor self, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randn_like_from
  autogen: randn_like.generator_out
  tags: nondeterministic_seeded

# Uniform integers from `low`, or 0, up to but not including `high`.
- func: randint(SymInt high, SymInt[] size, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint
  autogen: randint.out
  tags: nondeterministic_seeded

- func: randint.generator(SymInt high, SymInt[] size, *, Generator? generator, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_from
  autogen: randint.generator_out
  tags: nondeterministic_seeded

- func: randint.low(SymInt low, SymInt high, SymInt[] size, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_between
  autogen: randint.low_out
  tags: nondeterministic_seeded

- func: randint.low_generator(SymInt low, SymInt high, SymInt[] size, *, Generator? generator, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_between_from
  autogen: randint.low_generator_out
  tags: nondeterministic_seeded

# Uniform integers from `low`, or 0, up to but not including `high`, in a tensor like another.
- func: randint_like(Tensor self, SymInt high, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_like
  autogen: randint_like.out
  tags: nondeterministic_seeded

- func: randint_like.generator(Tensor self, SymInt high, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_like_from
  autogen: randint_like.generator_out
  tags: nondeterministic_seeded

- func: randint_like.Tensor(Tensor self, Tensor high, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_like
  autogen: randint_like.Tensor_out
  tags: nondeterministic_seeded

- func: randint_like.Tensor_generator(Tensor self, Tensor high, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_like_from
  autogen: randint_like.Tensor_generator_out
  tags: nondeterministic_seeded

- func: randint_like.low_dtype(Tensor self, SymInt low, SymInt high, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_like_between
  autogen: randint_like.low_dtype_out
  tags: nondeterministic_seeded

- func: randint_like.low_generator_dtype(Tensor self, SymInt low, SymInt high, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randint_like_between_from
  autogen: randint_like.low_generator_dtype_out
  tags: nondeterministic_seeded

# Normal numbers. The mean and the standard deviation may be tensors, which broadcast.
- func: normal.Tensor_float(Tensor mean, float std=1, *, Generator? generator=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.normal_around
  autogen: normal.Tensor_float_out
  tags: nondeterministic_seeded

- func: normal.float_Tensor(float mean, Tensor std, *, Generator? generator=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.normal_spread
  autogen: normal.float_Tensor_out
  tags: nondeterministic_seeded

- func: normal.Tensor_Tensor(Tensor mean, Tensor std, *, Generator? generator=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.normal_spread
  autogen: normal.Tensor_Tensor_out
  tags: nondeterministic_seeded

- func: normal.float_float(float mean, float std, SymInt[] size, *, Generator? generator=None, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.normal_of_size
  autogen: normal.float_float_out
  tags: nondeterministic_seeded

# 1 at the probability that each element, or `p`, gives, and else 0.
- func: bernoulli(Tensor self, *, Generator? generator=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: composite.bernoulli
  autogen: bernoulli.out
  tags: nondeterministic_seeded

- func: bernoulli.p(Tensor self, float p, *, Generator? generator=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: composite.bernoulli_like
  tags: nondeterministic_seeded

# The integers from 0 up to but not including `n`, in random order.
- func: randperm(SymInt n, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randperm
  autogen: randperm.out
  tags: [core, nondeterministic_seeded]

- func: randperm.generator(SymInt n, *, Generator? generator, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.randperm_from
  autogen: randperm.generator_out
  tags: nondeterministic_seeded

# The elements in random order.
- func: jittensor::shuffled(Tensor self, Generator? generator) -> Tensor
  dispatch:
    CPU: portable.shuffled
    CUDA: cuda.shuffled
    Meta: meta.shuffled

# For each row of weights, positions drawn in proportion to them.
- func: multinomial(Tensor self, SymInt num_samples, bool replacement=False, *, Generator? generator=None) -> Tensor
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: composite.multinomial
  autogen: multinomial.out
  tags: nondeterministic_seeded

# `multinomial` with replacement.
- func: jittensor::draw_categories(Tensor self, int count, Generator? generator) -> Tensor
  dispatch:
    CPU: portable.draw_categories
    CUDA: cuda.draw_categories
    Meta: meta.draw_categories

# Weights over exponential times. In descending order, they are draws without replacement.
- func: jittensor::race_categories(Tensor self, Generator? generator) -> Tensor
  dispatch:
    CPU: portable.race_categories
    CUDA: cuda.race_categories
    Meta: meta.race_categories

# Poisson counts, at the rate that each element gives.
- func: poisson(Tensor self, Generator? generator=None) -> Tensor
  dispatch:
    CPU, CUDA: rejection.poisson
    Meta: meta.drawn_for_each
  autogen: poisson.out
  tags: nondeterministic_seeded

# The successes in `count` trials, each of the probability `prob`.
- func: binomial(Tensor count, Tensor prob, Generator? generator=None) -> Tensor
  dispatch:
    CPU, CUDA: rejection.binomial
    Meta: meta.binomial
  autogen: binomial.out
  tags: nondeterministic_seeded

# Gamma numbers of scale 1, with the shape that each element gives.
- func: _standard_gamma(Tensor self, Generator? generator=None) -> Tensor
  dispatch:
    CPU, CUDA: rejection.gamma
    Meta: meta.drawn_for_each
  autogen: _standard_gamma.out
  tags: nondeterministic_seeded

# The derivative of the gamma sample `output` by its shape, at a fixed quantile.
- func: _standard_gamma_grad(Tensor self, Tensor output) -> Tensor
  dispatch:
    CPU, CUDA, Meta: pathwise.gamma_slope
  autogen: _standard_gamma_grad.out
  tags: pointwise

# The logarithms of gamma numbers, in float64.
- func: jittensor::log_gamma(Tensor self, Generator? generator) -> Tensor
  dispatch:
    CPU, CUDA: rejection.log_gamma
    Meta: meta.log_gamma

# Shares that sum to 1 along the last dimension, from the Dirichlet law of these concentrations.
- func: _sample_dirichlet(Tensor self, Generator? generator=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.dirichlet
  autogen: _sample_dirichlet.out
  tags: nondeterministic_seeded

# The derivative of the Dirichlet share `x` by its own concentration `alpha`, over 1 - x.
- func: _dirichlet_grad(Tensor x, Tensor alpha, Tensor total) -> Tensor
  dispatch:
    CPU, CUDA, Meta: pathwise.dirichlet_slope
  autogen: _dirichlet_grad.out
  tags: pointwise

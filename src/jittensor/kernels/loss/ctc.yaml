# The connectionist temporal classification loss: minus the log-probability of all the alignments of each target.
# `log_probs` is (time, batch, classes) or (time, classes), and `targets` are padded rows or one concatenated vector.
# The mean first divides each loss by its target's length. The gradient is right for the input of a `log_softmax`.
- func: ctc_loss.IntList(Tensor log_probs, Tensor targets, int[] input_lengths, int[] target_lengths, int blank=0, int reduction=Mean, bool zero_infinity=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: sequences.with_lists

- func: ctc_loss.Tensor(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank=0, int reduction=Mean, bool zero_infinity=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: sequences.with_tensors

# The loss of each sequence, for padded targets. `ctc.py` describes `paths`, whose unused elements are not set.
- func: jittensor::ctc(Tensor log_probs, Tensor labels, Tensor input_lengths, Tensor target_lengths, int blank) -> (Tensor losses, Tensor paths)
  dispatch:
    CPU: cpu_ctc.forward
    CUDA: cuda_ctc.forward
    Meta: meta.ctc

- func: jittensor::ctc_backward(Tensor grad, Tensor losses, Tensor paths, Tensor log_probs, Tensor labels, Tensor input_lengths, Tensor target_lengths, int blank) -> Tensor
  dispatch:
    CPU: cpu_ctc.backward
    CUDA: cuda_ctc.backward
    Meta: meta.ctc_backward

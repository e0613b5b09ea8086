# The distances in `self` where `target` is 1, and how far they fall short of `margin` where it is -1.
- func: hinge_embedding_loss(Tensor self, Tensor target, float margin=1.0, int reduction=Mean) -> Tensor
  dispatch:
    CompositeImplicitAutograd: margin.hinge_embedding_loss

# How far `target * (input1 - input2)` falls short of `margin`.
- func: margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, int reduction=Mean) -> Tensor
  dispatch:
    CompositeImplicitAutograd: margin.margin_ranking_loss

# One minus the cosine of each pair of rows where `target` is 1, and its excess over `margin` where that is -1.
- func: cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, int reduction=Mean) -> Tensor
  dispatch:
    CompositeImplicitAutograd: margin.cosine_embedding_loss

# How far each negative is from lying `margin` further from its anchor than the positive does, in the `p`-norm.
# With `swap`, its distance from the positive counts if that is less.
- func: triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, float p=2, float eps=1e-06, bool swap=False, int reduction=Mean) -> Tensor
  dispatch:
    CompositeImplicitAutograd: margin.triplet_margin_loss

# How far the target's score falls short of leading each other class by `margin`, to the power `p`, over the classes.
- func: multi_margin_loss(Tensor self, Tensor target, Scalar p=1, Scalar margin=1, Tensor? weight=None, int reduction=Mean) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: margin.multi_margin_loss
  autogen: multi_margin_loss.out

# How far each label's score falls short of leading each other class by 1, over the classes.
# A row of `target` lists its labels, up to the first -1.
- func: multilabel_margin_loss(Tensor self, Tensor target, int reduction=Mean) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: margin.multilabel_margin_loss
  autogen: multilabel_margin_loss.out

# `multilabel_margin_loss`, with a 1 for each class that is a label.
- func: multilabel_margin_loss_forward(Tensor self, Tensor target, int reduction) -> (Tensor output, Tensor is_target)
  python_module: nn
  dispatch:
    CPU, CUDA: multilabel.forward
    Meta: meta.multilabel_margin_loss

# The gradient of the input of `multilabel_margin_loss_forward`.
- func: multilabel_margin_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, Tensor is_target) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: multilabel.backward
    Meta: meta.multilabel_margin_loss_backward

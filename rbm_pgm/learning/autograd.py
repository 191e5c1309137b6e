"""The exact log Z as a function that PyTorch can differentiate."""

from __future__ import annotations

from functools import cache, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.budget import Budget
from rbm_pgm._support.errors import InputError, RBMError, require
from rbm_pgm.inference.expectations import model_statistics
from rbm_pgm.inference.question import ask
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.statistics import on_edges

if TYPE_CHECKING:
    from torch import Tensor


def torch_log_z(
    weights: Tensor,
    visible_bias: Tensor,
    hidden_bias: Tensor,
    mask: Any = None,
    *,
    engine: str = "auto",
    budget: Budget | None = None,
) -> Tensor:
    """The exact log Z of the RBM with these parameters, as a differentiable scalar.

    It is found in float64 on the processor. A second derivative raises `RBMError`; see
    `likelihood_hessian`.

    Parameters
    ----------
    weights, visible_bias, hidden_bias : torch.Tensor
        Of shapes (m, n), (m,) and (n,), as in `RBM`.
    mask : (m, n) array or tensor of booleans, optional
        The allowed edges, as in `RBM`. With it, a sparse model may be large in both layers.
    engine : str, default "auto"
        As in `infer`.
    budget : Budget, optional
        The most that the work may cost.

    Returns
    -------
    torch.Tensor
        Of the parameters' dtype, and on their device.

    Raises
    ------
    TooLargeError
        If the work is beyond the budget.

    Examples
    --------
    >>> import torch
    >>> import rbm_pgm as rp
    >>> weights = torch.zeros(2, 1, requires_grad=True)
    >>> rp.torch_log_z(weights, torch.zeros(2), torch.zeros(1)).backward()
    >>> weights.grad.tolist()
    [[0.25], [0.25]]
    """
    torch = require("torch", "torch")
    tensors = {"weights": weights, "visible_bias": visible_bias, "hidden_bias": hidden_bias}
    for name, tensor in tensors.items():
        if not (torch.is_tensor(tensor) and tensor.is_floating_point()):
            kind = tensor.dtype if torch.is_tensor(tensor) else type(tensor).__name__
            raise InputError(f"{name} must be a floating-point torch tensor, not {kind}")
    arrays = {name: tensor.detach().cpu().double().numpy() for name, tensor in tensors.items()}
    rbm = RBM(**arrays, mask=mask)
    prior, means = ask(rbm, engine=engine, budget=budget), []
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors.values()):
        found = on_edges(rbm, model_statistics(prior))
        means = [np.array(x) for x in (found.weights, found.visible_bias, found.hidden_bias)]
    return _function().apply(prior.log_z, means, *tensors.values())


@cache
def _function() -> Any:
    import torch

    class LogZ(torch.autograd.Function):
        """The derivatives of log Z are the model's means of v ⊗ h, of v and of h."""

        @staticmethod
        def forward(context: Any, log_z: float, means: list[Any], *parameters: Tensor) -> Tensor:
            context.means = means
            context.save_for_backward(*parameters)
            dtype = reduce(torch.promote_types, (parameter.dtype for parameter in parameters))
            return torch.tensor(log_z, dtype=dtype, device=parameters[0].device)

        @staticmethod
        def backward(context: Any, outer: Tensor) -> tuple[Any, ...]:
            means = Means.apply(context.means, *context.saved_tensors)
            return None, None, *(outer.to(mean) * mean for mean in means)

    class Means(torch.autograd.Function):
        """As constants, these would make a second derivative 0 in silence."""

        @staticmethod
        def forward(context: Any, means: list[Any], *parameters: Tensor) -> tuple[Tensor, ...]:
            return tuple(map(torch.Tensor.new_tensor, parameters, means))

        @staticmethod
        def backward(context: Any, *outer: Tensor) -> None:
            raise RBMError("torch_log_z has no second derivative; use rp.likelihood_hessian")

    return LogZ

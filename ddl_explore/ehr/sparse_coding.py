"""Sparse codes by proximal gradient (the paper's Eq. 9 and Algorithm 2)."""

import math

import torch
from torch import Tensor

# Keeps the solve on the active set well posed when atoms are nearly alike.
_DAMPING = 1e-4


def proximal_descent(gram: Tensor, drive: Tensor, iterations: int) -> Tensor:
    """Minimise ½ rᵀ G r - rᵀ drive over r ≥ 0, with Nesterov's acceleration.

    For r ≥ 0 the penalty λ₁‖r‖₁ is linear and already part of `drive`, so its proximal operator
    is the projection onto r ≥ 0. The number of steps is fixed, so a GPU never waits.
    """
    # The square root of ‖G²‖ (Frobenius) bounds the largest eigenvalue from above, closely.
    step = 1 / torch.linalg.matrix_norm(gram @ gram).sqrt().clamp_min(1e-12)
    keep = torch.eye(len(gram), dtype=gram.dtype, device=gram.device) - step * gram
    push = step * drive
    code = ahead = torch.zeros_like(drive)
    pace = 1.0
    for _ in range(iterations):
        previous, code = code, torch.addmm(push, ahead, keep).relu_()
        last_pace, pace = pace, (1 + math.sqrt(1 + 4 * pace**2)) / 2
        ahead = torch.lerp(previous, code, 1 + (last_pace - 1) / pace)
    return code


def sparse_code(embedding: Tensor, dictionary: Tensor, lambda1: float, iterations: int) -> Tensor:
    """The non-negative lasso: argmin over r ≥ 0 of ½‖g - D r‖² + λ₁‖r‖₁, for each row g.

    The descent runs without autograd and finds which atoms are active. One linear solve on those
    atoms then sharpens the values and carries the gradient to `embedding` and `dictionary`.

    Parameters
    ----------
    embedding : (batch, d)
    dictionary : (d, k)
    """
    gram, drive = dictionary.T @ dictionary, embedding @ dictionary - lambda1
    with torch.no_grad():
        rough = proximal_descent(gram, drive, iterations)
    active = (rough > 0).to(gram.dtype)
    system = gram * active[:, :, None] * active[:, None, :]
    system = system + torch.diag_embed(1 - active + _DAMPING)
    return torch.linalg.solve_ex(system, (drive + _DAMPING * rough) * active).result.relu()

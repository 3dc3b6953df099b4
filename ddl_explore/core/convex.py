"""L-BFGS. torch's takes two seconds to load, and SciPy's is slow with a million unknowns."""

from collections import deque
from collections.abc import Callable

from torch import Tensor

_MEMORY, _MOST_STEPS, _MOST_RETREATS = 6, 100, 12


def minimise(
    evaluate: Callable[[Tensor], tuple[float, Tensor]], start: Tensor, tolerance: float
) -> Tensor:
    """Descend until a step gains less than `tolerance`. `evaluate` gives the loss and gradient.

    The unknowns should be scaled so that each has a curvature near 1.
    """

    def dot(first: Tensor, second: Tensor) -> float:
        return float(first.flatten() @ second.flatten())

    point, (loss, gradient) = start, evaluate(start)
    memory: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_MEMORY)
    for _ in range(_MOST_STEPS):
        step, shares = -gradient, []
        for moved, turned, curvature in reversed(memory):
            shares.append(dot(moved, step) / curvature)
            step.sub_(turned, alpha=shares[-1])
        if memory:
            step *= memory[-1][2] / dot(memory[-1][1], memory[-1][1])
        for (moved, turned, curvature), share in zip(memory, reversed(shares), strict=True):
            step.add_(moved, alpha=share - dot(turned, step) / curvature)
        for _ in range(_MOST_RETREATS):
            lower, slope = evaluate(point + step)
            expected = dot(gradient, step)
            if lower <= loss + 1e-4 * expected:
                break
            # To the lowest point of the parabola through what is known.
            ratio = expected / (2 * (loss + expected - lower))
            step *= min(ratio, 0.5) if ratio > 0.1 else 0.1
        else:
            break
        if (curvature := dot(step, turned := slope - gradient)) > 0:
            memory.append((step, turned, curvature))
        point, gain, loss, gradient = point + step, loss - lower, lower, slope
        if gain < tolerance:
            break
    return point

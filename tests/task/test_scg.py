import numpy as np
import pytest
import torch

from p2a_plugin.task.tmdn.scg import SCG


def minimise(loss, start, updates):
    """`loss` takes some rows of the weights, and their numbers. Returns weights and losses."""
    weights = torch.tensor(np.array(start), dtype=torch.float64, requires_grad=True)

    def objective(tensors, rows):
        with torch.enable_grad():
            values = loss(tensors[0].requires_grad_(), rows)
            return values.detach(), torch.autograd.grad(values.sum(), tensors)

    optimizer, rows, losses = SCG([weights]), list(range(len(weights))), []
    optimizer.restart(objective, rows)
    for _ in range(updates):
        optimizer.update(objective, rows)
        losses.append(optimizer.losses.clone())
    return weights.detach().numpy(), torch.stack(losses)


def rosenbrock(x, _rows):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(1)


def test_quadratics_of_very_different_scales_are_solved_in_as_many_steps_as_unknowns():
    rng = np.random.default_rng(0)
    roots, b = rng.normal(size=(3, 8, 8)), rng.normal(size=(3, 8))
    a = (roots @ roots.mT + np.eye(8)) * np.array([1, 1e3, 1e6])[:, None, None]

    def quadratic(x, rows):
        pulled = (torch.from_numpy(a[rows]) @ x[..., None])[..., 0]
        return (x * (pulled / 2 - torch.from_numpy(b[rows]))).sum(1)

    exact = np.linalg.solve(a, b[..., None])[..., 0]
    for updates, tolerance in (8, 1e-3), (24, 1e-7):
        found, _ = minimise(quadratic, np.zeros((3, 8)), updates)
        assert (np.abs(found - exact).max(1) < tolerance * np.abs(exact).max(1)).all()


def test_rosenbrock_from_each_start_alone_and_together():
    starts = [[-1.2, 1], [0, 3], [-30, -40], [1, 1]]  # the second has negative curvature
    found, losses = minimise(rosenbrock, starts, 300)
    np.testing.assert_allclose(found, 1, atol=1e-6)
    assert (losses.diff(dim=0) <= 0).all()
    for row, start in enumerate(starts):
        assert torch.equal(minimise(rosenbrock, [start], 40)[1][:, 0], losses[:40, row])


def test_a_step_into_nan_is_refused_and_shortened():
    found, losses = minimise(lambda x, _: (x - x.log()).sum(1), [[50.0]], 60)
    assert losses.isfinite().all() and found[0, 0] == pytest.approx(1)

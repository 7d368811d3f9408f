"""Solvers for the primal problem of scikit-learn's `LinearSVC`.

For each class against the rest, with signs s_i = ±1 and a design matrix whose rows x_i include
the intercept's constant, they minimize ½‖w‖² + C Σ_i max(0, 1 − s_i w·x_i)². Unlike liblinear,
they start from given weights, and share no random state between threads.
"""

import numpy as np

from lemdim.core.arrays import FloatArray, Matrix
from lemdim.core.jit import compile_kernel
from lemdim.core.simd import add_scaled_vector, compute_dot_product

MAX_NEWTON_STEPS = 50
MAX_STEP_HALVINGS = 20
MAX_LBFGS_ITERATIONS = 200
# L-BFGS stops once an iteration lowers the objective by less than this fraction.
LBFGS_TOLERANCE = 1e-4


def fit_svm_lbfgs(design: Matrix, signs: FloatArray, initial_weights: FloatArray) -> FloatArray:
    """Return the weights for C = 1, of shape (n_models, n_columns), by SciPy's L-BFGS.

    `design` is dense or sparse, of shape (n_samples, n_columns), and `signs` has shape
    (n_models, n_samples). An iteration is linear in the size of `design`, which suits many columns.
    """
    from scipy.optimize import minimize

    shape = initial_weights.shape
    # The products are bound by memory traffic, and single precision is ample for the tolerance.
    design = design.astype(np.float32)
    signs = signs.astype(np.float32)

    def compute_objective(flat_weights: FloatArray) -> tuple[float, FloatArray]:
        weights = flat_weights.reshape(shape)
        slack = np.maximum(1 - signs * (weights.astype(np.float32) @ design.T), 0)
        gradient = weights - 2 * (signs * slack) @ design
        return float(np.sum(weights**2) / 2 + np.sum(slack**2, dtype=float)), gradient.ravel()

    options = {"maxiter": MAX_LBFGS_ITERATIONS, "ftol": LBFGS_TOLERANCE}
    solution = minimize(
        compute_objective, initial_weights.ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return np.asarray(solution.x.reshape(shape))


@compile_kernel
def fit_svm_newton(  # noqa: C901
    design: FloatArray, signs: FloatArray, weights: FloatArray, tolerance: float
) -> None:
    """Optimize `weights` in place for C = 1, by Newton's method with a backtracking line search.

    `design` has shape (n_samples, n_columns), `signs` (n_models, n_samples), and `weights`
    (n_models, n_columns). The objective is quadratic while the same samples violate the margin, so
    few steps are needed. It stops once a step would gain less than `tolerance` of the objective.
    """
    n_samples, n_columns = design.shape
    violators = np.empty((n_samples, n_columns + 1))
    slack = np.empty(n_samples)
    margin_gain = np.empty(n_samples)
    for model in range(len(signs)):
        sign = signs[model]
        w = weights[model]
        for i in range(n_samples):
            slack[i] = 1 - sign[i] * compute_dot_product(design[i], w)
        for _ in range(MAX_NEWTON_STEPS):
            n_violators = 0
            for i in range(n_samples):
                if slack[i] > 0:
                    for j in range(n_columns):
                        violators[n_violators, j] = design[i, j]
                    violators[n_violators, n_columns] = sign[i] * slack[i]
                    n_violators += 1
            # Half of the Hessian and, in the last row and column, of the negative gradient.
            system = np.dot(violators[:n_violators].T, violators[:n_violators])
            penalty = compute_dot_product(w, w) / 2
            objective = system[n_columns, n_columns] + penalty
            for j in range(n_columns):
                system[j, j] += 0.5
                system[j, n_columns] = system[n_columns, j] = system[j, n_columns] - w[j] / 2
            step = _solve_linear_system(system)
            for i in range(n_samples):
                margin_gain[i] = sign[i] * compute_dot_product(design[i], step)
            step_size = 1.0
            for _ in range(MAX_STEP_HALVINGS):
                new_objective = penalty + step_size * compute_dot_product(w, step)
                new_objective += step_size**2 * compute_dot_product(step, step) / 2
                for i in range(n_samples):
                    new_objective += max(slack[i] - step_size * margin_gain[i], 0.0) ** 2
                if new_objective <= objective:
                    break
                step_size /= 2
            add_scaled_vector(w, step_size, step)
            add_scaled_vector(slack, -step_size, margin_gain)
            if compute_dot_product(step, system[n_columns]) <= tolerance * objective:
                break


@compile_kernel
def _solve_linear_system(system: FloatArray) -> FloatArray:
    """Solve A x = b by elimination, where `system[:n]` is [A | b] and A is positive definite.

    Numba takes seconds to compile `np.linalg.solve`. The last row of `system` is not changed.
    """
    n = len(system) - 1
    solution = np.empty(n)
    for j in range(n):
        for i in range(j + 1, n):
            add_scaled_vector(system[i, i:], -system[j, i] / system[j, j], system[j, i:])
    for j in range(n - 1, -1, -1):
        known_sum = compute_dot_product(solution[j + 1 :], system[j, j + 1 :])
        solution[j] = (system[j, n] - known_sum) / system[j, j]
    return solution

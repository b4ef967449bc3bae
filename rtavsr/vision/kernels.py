"""The inner loops: the piecewise-affine warp and the inverse-compositional iteration.

A `layout` is (triangles, starts, weights). Triangle t holds a texture's pixels starts[t] to
starts[t + 1], and `weights` [2, pixels] places each along the two edges from its first corner.
"""

import numpy as np

from rtavsr.jit import kernel

Layout = tuple[np.ndarray, np.ndarray, np.ndarray]

_REDNESS_WEIGHT = 0.35  # codecs keep colour poorly


@kernel
def sample(plane: np.ndarray, mesh: np.ndarray, layout: Layout) -> np.ndarray:
    """The pixels under `mesh`, interpolated. In three passes, so that the first two vectorise."""
    triangles, starts, weights = layout
    count = weights.shape[1]
    xs, ys = np.empty(count, np.float32), np.empty(count, np.float32)
    for t in range(len(triangles)):
        corner = np.complex64(mesh[triangles[t, 0]])
        first = np.complex64(mesh[triangles[t, 1]]) - corner
        second = np.complex64(mesh[triangles[t, 2]]) - corner
        for i in range(np.uint32(starts[t]), np.uint32(starts[t + 1])):
            xs[i] = corner.real + weights[0, i] * first.real + weights[1, i] * second.real
            ys[i] = corner.imag + weights[0, i] * first.imag + weights[1, i] * second.imag
    height, width = plane.shape
    zero, right, bottom = np.float32(0), np.float32(width - 1.01), np.float32(height - 1.01)
    cells = np.empty(count, np.uint32)
    for i in range(count):
        # Written so that a NaN, too, lands inside the picture.
        x = min(xs[i], right) if xs[i] > zero else zero
        y = min(ys[i], bottom) if ys[i] > zero else zero
        column, row = np.int32(x), np.int32(y)
        xs[i], ys[i] = x - np.float32(column), y - np.float32(row)
        cells[i] = row * width + column
    flat, stride, one = plane.ravel(), np.uint32(width), np.uint32(1)
    values = np.empty(count, np.float32)
    for i in range(count):
        above, below = cells[i], cells[i] + stride
        a, b = np.float32(flat[above]), np.float32(flat[above + one])
        c, d = np.float32(flat[below]), np.float32(flat[below + one])
        top = a + xs[i] * (b - a)
        values[i] = top + ys[i] * (c + xs[i] * (d - c) - top)
    return values


@kernel
def _centre(values: np.ndarray) -> float:
    """Subtract the mean, and return it."""
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i]
    mean = total / np.float32(len(values))
    for i in range(len(values)):
        values[i] -= mean
    return float(mean)


@kernel
def face_texture(grey: np.ndarray, mesh: np.ndarray, layout: Layout) -> np.ndarray:
    """With zero mean and unit variance."""
    texture = sample(grey, mesh, layout)
    _centre(texture)
    texture *= np.float32(1 / np.sqrt(_dot(texture, texture) / len(texture) + 0.25))
    return texture


@kernel
def mouth_texture(
    grey: np.ndarray, redness: np.ndarray, mesh: np.ndarray, twins: np.ndarray, layout: Layout
) -> tuple[np.ndarray, float, float]:
    """Brightness then redness, the two sides averaged, in units of the mean brightness.

    Also returns that mean, in grey levels, and the brightness's standard deviation, in its units.
    """
    mirrored = mesh[twins]
    bright = sample(grey, mesh, layout) + sample(grey, mirrored, layout)
    red = sample(redness, mesh, layout) + sample(redness, mirrored, layout)
    level = _centre(bright) + 1
    _centre(red)
    red *= np.float32(_REDNESS_WEIGHT)
    texture = np.concatenate((bright, red))
    texture *= np.float32(1 / level)
    return texture, level / 2, np.sqrt(_dot(bright, bright) / len(bright) + 1) / level


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@kernel
def _deform(base: np.ndarray, modes: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    shape = base.copy()
    for k in range(len(modes)):
        for i in range(len(shape)):
            shape[i] += amounts[k] * modes[k, i]
    return shape


@kernel
def align(
    grey: np.ndarray,
    scale: complex,
    shift: complex,
    amounts: np.ndarray,
    iterations: int,
    base: np.ndarray,
    modes: np.ndarray,
    layout: Layout,
    template: np.ndarray,
    coupling: np.ndarray,
    solver: np.ndarray,
    pull: np.ndarray,
    appearance_modes: np.ndarray,
    tolerance: float,
) -> tuple[complex, complex, np.ndarray, float]:
    """Refine a pose, and `amounts` in place. Also returns the shape and the unexplained variance.

    `solver` [4 + modes, pixels] maps an error image to the incremental warp: scale, roll, x, y,
    then the modes. `pull` [4 + modes, modes] is the shape prior's part of that step.
    """
    step = np.empty(len(solver))
    shape = _deform(base, modes, amounts)
    for _ in range(max(iterations, 1)):
        # The error image: the frame warped back on to the reference mesh, less the model.
        error = face_texture(grey, shape * scale + shift, layout)
        error -= template
        for k in range(len(modes)):
            amount = np.float32(amounts[k])
            for i in range(len(error)):
                error[i] -= amount * coupling[k, i]
        # The warp of the template that would best explain it.
        for j in range(len(step)):
            step[j] = _dot(solver[j], error)
            for k in range(len(modes)):
                step[j] += pull[j, k] * amounts[k]
        # Compose with its inverse: exactly for the similarity, to first order for the modes.
        growth, slide = complex(1 + step[0], step[1]), complex(step[2], step[3])
        scale /= growth
        shift -= scale * slide
        amounts -= step[4:]
        previous, shape = shape, _deform(base, modes, amounts)
        moved = 0.0
        for i in range(len(shape)):
            motion = shape[i] - slide - previous[i] * growth
            moved += motion.real**2 + motion.imag**2
        if moved < tolerance**2 * len(shape):
            break
    unexplained = _dot(error, error)
    for k in range(len(appearance_modes)):
        unexplained -= _dot(appearance_modes[k], error) ** 2
    return scale, shift, shape, unexplained / len(error)

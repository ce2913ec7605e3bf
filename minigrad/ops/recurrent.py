"""What an LSTM or a GRU does in one time step, after its matrix products.

A step could be composed of a dozen slices, sums and products. It runs once for each element of a sequence, so it pays
to have it in two or three operations. A row holds all of a sample's gates, side by side.
"""

from minigrad.backend.vocabulary import Array, Shape
from minigrad.ops.definition import XP, op


def _apart(xp: XP, gates: Array, count: int) -> list[Array]:
    width = gates.shape[1] // count
    return [xp.index(gates, slice(None), slice(i * width, (i + 1) * width)) for i in range(count)]


@op
def lstm_gates(xp: XP, x: Array, low: Array) -> Array:
    """y = σ(x) where low is 0, and tanh(x) where low is −1"""
    half = (1 - low) / 2
    return half * xp.tanh(half * x) + (1 - half)  # σ(x) = (tanh(x / 2) + 1) / 2, so one tanh serves every gate


@lstm_gates.gradient("x")
def _(xp: XP, g: Array, y: Array, low: Array) -> Array:
    """dx = g · (1 − y) · (y − low)"""
    return g * (1 - y) * (y - low)


@op
def lstm_memory(xp: XP, gates: Array, c: Array) -> Array:
    """y = f · c + i · n, with gates = [i, f, n, o]"""
    i, f, n, _ = _apart(xp, gates, 4)
    return f * c + i * n


@lstm_memory.gradient("gates")
def _(xp: XP, g: Array, gates: Array, c: Array) -> Array:
    """dgates = [g · n, g · c, g · i, 0]"""
    i, _, n, _ = _apart(xp, gates, 4)
    return xp.concatenate([g * n, g * c, g * i, xp.zeros_like(g)], 1)


@lstm_memory.gradient("c")
def _(xp: XP, g: Array, gates: Array) -> Array:
    """dc = g · f"""
    return g * _apart(xp, gates, 4)[1]


@op
def lstm_output(xp: XP, gates: Array, c: Array) -> Array:
    """y = o · tanh(c), with gates = [i, f, n, o]"""
    return _apart(xp, gates, 4)[3] * xp.tanh(c)


@lstm_output.gradient("gates")
def _(xp: XP, g: Array, c: Array, x_shape: Shape) -> Array:
    """dgates = [0, 0, 0, g · tanh(c)]"""
    return xp.spread(g * xp.tanh(c), x_shape, slice(None), slice(3 * g.shape[1], None))


@lstm_output.gradient("c")
def _(xp: XP, g: Array, gates: Array, c: Array, y: Array) -> Array:
    """dc = g · o · (1 − tanh²(c)) = g · (o − y · tanh(c))"""
    return g * (_apart(xp, gates, 4)[3] - y * xp.tanh(c))


@op
def gru_gates(xp: XP, x: Array, u: Array) -> Array:
    """y = [r, z, n] = [σ(x₁ + u₁), σ(x₂ + u₂), tanh(x₃ + r · u₃)]"""
    (x1, x2, x3), (u1, u2, u3) = _apart(xp, x, 3), _apart(xp, u, 3)
    r = xp.sigmoid(x1 + u1)
    return xp.concatenate([r, xp.sigmoid(x2 + u2), xp.tanh(x3 + r * u3)], 1)


def _through_gru_gates(xp: XP, g: Array, y: Array, u: Array) -> list[Array]:
    (g1, g2, g3), (r, z, n) = _apart(xp, g, 3), _apart(xp, y, 3)
    d = g3 * (1 - n * n)
    return [(g1 + d * _apart(xp, u, 3)[2]) * r * (1 - r), g2 * z * (1 - z), d]


@gru_gates.gradient("x")
def _(xp: XP, g: Array, y: Array, u: Array) -> Array:
    """dx = [(g₁ + d · u₃) · r · (1 − r), g₂ · z · (1 − z), d], with d = g₃ · (1 − n²)"""
    return xp.concatenate(_through_gru_gates(xp, g, y, u), 1)


@gru_gates.gradient("u")
def _(xp: XP, g: Array, y: Array, u: Array) -> Array:
    """du = [dx₁, dx₂, r · dx₃]"""
    dx1, dx2, dx3 = _through_gru_gates(xp, g, y, u)
    return xp.concatenate([dx1, dx2, _apart(xp, y, 3)[0] * dx3], 1)


@op
def gru_output(xp: XP, gates: Array, h: Array) -> Array:
    """y = (1 − z) · n + z · h, with gates = [r, z, n]"""
    _, z, n = _apart(xp, gates, 3)
    return n + z * (h - n)


@gru_output.gradient("gates")
def _(xp: XP, g: Array, gates: Array, h: Array) -> Array:
    """dgates = [0, g · (h − n), g · (1 − z)]"""
    _, z, n = _apart(xp, gates, 3)
    return xp.concatenate([xp.zeros_like(g), g * (h - n), g * (1 - z)], 1)


@gru_output.gradient("h")
def _(xp: XP, g: Array, gates: Array) -> Array:
    """dh = g · z"""
    return g * _apart(xp, gates, 3)[1]

"""The table of operations. A row is an expression and its inputs; test_table.py does the rest.

An input is a shape, for normal values; `between(low, high, *shape)`; or a NumPy array, which is used as it is.
"""

import zlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Between:
    low: float
    high: float
    shape: tuple


def between(low, high, *shape):
    return Between(low, high, shape)


@dataclass(frozen=True)
class Row:
    code: str
    inputs: dict
    smooth: bool  # False at a kink or a tie, where finite differences have no single answer

    def arrays(self):
        rng = np.random.default_rng(zlib.crc32(self.code.encode()))
        made = {}
        for name, spec in self.inputs.items():
            if isinstance(spec, Between):
                spec = rng.uniform(spec.low, spec.high, spec.shape)
            made[name] = np.asarray(rng.standard_normal(spec) if isinstance(spec, tuple) else spec)
        return made

    def __str__(self):
        return f"{self.code} {' '.join(str(array.shape).replace(' ', '') for array in self.arrays().values())}"


TABLE = []


def rows(*codes, smooth=True, **inputs):
    TABLE.extend(Row(code, inputs, smooth) for code in codes)


def methods(names, arguments=""):
    return [f"x.{name}({arguments})" for name in names.split()]


def functions(names, arguments="x"):
    return [f"torch.{name}({arguments})" for name in names.split()]


A = np.array
M, CUBE = (3, 4), (2, 3, 4)
POSITIVE, UNIT = between(0.3, 3, 3, 4), between(0.05, 0.95, 3, 4)
MASK = A([[True, False, True, True], [False, False, True, False], [True, True, False, False]])
TIES = A([[4.0, 1.0, 4.0], [0.0, -2.0, -2.0]])
EDGES = A([-np.inf, -500.0, -1.0, 0.0, 0.5, 1.0, 500.0, np.inf, np.nan])

# Element by element
ANYWHERE = "abs neg exp expm1 square sin cos atan sinh cosh tanh sigmoid erf relu sign round floor ceil trunc"
for shape in (M, (), (0, 2)):
    rows(*functions(ANYWHERE), x=shape)
rows(*functions("log log1p log2 log10 sqrt rsqrt reciprocal"), x=POSITIVE)
rows(*functions("asin acos tan"), x=UNIT)
rows(*methods("abs exp log log1p sqrt rsqrt reciprocal tanh sigmoid erf sign round floor"), x=EDGES, smooth=False)
rows("x.relu()", "x.clamp(0, 1)", "x.nan_to_num()", "x.nan_to_num(1, 2, 3)", x=EDGES, smooth=False)
rows(*functions("isnan isinf isfinite logical_not"), x=EDGES)
rows("x.round()", x=A([0.5, 1.5, 2.5, -0.5]), smooth=False)
rows("x.round(decimals=1)", "-x", "abs(x)", "x.erf() * 0 + (3 * x).erf()", x=M)

for left, right in ((M, M), ((3, 1), (2, 1, 4)), ((), M), ((), ()), ((0, 4), (4,))):
    rows("x + y", "x - y", "x * y", *functions("maximum minimum atan2 max min", "x, y"), x=left, y=right)
    rows("x / y", "x % y", "x // y", "x.fmod(y)", x=left, y=between(0.5, 2, *right))
    rows("x ** y", x=between(0.5, 2, *left), y=right)
rows("x + 2", "2 + x", "x - 0.5", "1 - x", "x * 3", "0.5 * x", "x / 4", "x % 0.75", "x // 2", "2 ** x", x=M)
rows("x ** 2", "x ** 3", "x ** 1", "x ** 0", "x * True", "np.float64(2) * x", "x + np.int64(1)", x=M)
rows("3 / x", "x ** -1", "x ** 0.5", "x ** -1.5", x=POSITIVE)
rows("x.add(y, alpha=2)", "x.sub(y, alpha=3)", "x.mul(y)", "x.lerp(y, 0.3)", "x.addcmul(y, y, value=2)", x=M, y=M)
rows("x.div(y, rounding_mode='floor')", "x.div(y, rounding_mode='trunc')", "x.addcdiv(x, y)", x=M, y=POSITIVE)
rows("x.div(y)", "x.floor_divide(y)", "x.remainder(-y)", "y.pow(x)", x=M, y=POSITIVE)
rows("x ** 0", "x ** 1", "x ** 2", "x.abs()", "x.relu()", "x.clamp(min=0)", x=A([0.0, 2.0]), smooth=False)
rows("x ** y", x=A([0.0, 0.0, 2.0]), y=A([2.0, 3.0, 1.0]), smooth=False)
rows("x.maximum(y)", "x.minimum(y)", x=TIES, y=TIES[::-1] * A([0, -1, -2]), smooth=False)
rows("x.clamp(-0.5, 0.5)", "x.clamp(max=0.1)", "x.clamp_min(0)", "x.clamp_max(0)", "x.clamp(1, -1)", x=M)
rows("x.clamp(y, z)", "x.clamp(min=y)", x=M, y=between(-1, 0, 4), z=between(0, 1, 3, 1))
rows("torch.where(m, x, y)", "x.where(m, y)", "torch.where(m, x, 0.5)", "torch.where(m, 2, y)", m=MASK, x=M, y=(4,))
rows("torch.where(m, 1.0, 0)", "torch.where(m)", "~m", "m & m[0]", "m | m[0]", "m ^ m[0]", "m.sum()", m=MASK)
rows("x.masked_fill(m, -3)", "x.masked_fill(m[0], y)", "x.masked_select(m)", "x * m", m=MASK, x=M, y=())
rows(*[f"x {sign} y" for sign in ("==", "!=", "<", "<=", ">", ">=")], "x > 0", "1 <= x", x=TIES, y=TIES[0])
rows(*functions("eq ne lt le gt ge logical_and logical_or logical_xor", "x, y"), x=TIES, y=TIES[1])
rows(*functions("isclose allclose equal", "x, y"), "x.isclose(y, equal_nan=True)", x=EDGES, y=EDGES)
rows("x.allclose(x + 1)", "x.allclose(x + 1, atol=2)", "x.equal(x[0])", x=M)
rows(*functions("bitwise_and bitwise_or bitwise_xor", "i, i + 3"), "i.bitwise_not()", i=A([5, -2, 0]))

# Reductions
REDUCTIONS = "sum mean var std amax amin"
for arguments in ("", "0", "-1", "1, keepdim=True", "(0, 2)", "dim=[-1, 1], keepdim=True", "axis=0, keepdims=True"):
    rows(*methods(REDUCTIONS, arguments), x=CUBE)
for arguments in ("", "0", "-1", "dim=1, keepdim=True"):
    rows(*methods("prod max min median argmax argmin any all", arguments), x=CUBE)
rows(*methods("sum mean prod max min argmax norm amax median"), *methods("sum max cumsum softmax sort", "0"), x=())
rows(*methods("sum mean prod any all norm"), *methods("sum mean prod logsumexp softmax cumsum", "0"), x=(0, 3))
rows("x.amax(1)", "x.max(1)", "x.sort()", x=(0, 3))
rows("x.max(0)", "x.min(0)", "x.median(0)", "x.argmax(0)", x=(5,))
rows("x.sum(0)", "x.mean(1)", "x.amax(1)", "x.amin(1)", x=between(0, 1, 40, 3))
rows("x.var(unbiased=False)", "x.std(0, correction=0)", "x.var(False)", "x.std(1, False, True)", x=M)
rows("x.norm()", "x.norm(1)", "x.norm(3, 1)", "x.norm(dim=0, keepdim=True)", "x.norm(0.5, 0)", x=M)
rows(
    "x.norm(float('inf'))", "x.norm(-float('inf'), 1)", "torch.linalg.norm(x)", "torch.linalg.vector_norm(x, 1, 0)", x=M
)
rows("x.norm()", "x.std()", "x.norm(1)", x=np.zeros(3), smooth=False)
rows("x.prod()", "x.prod(1)", "x.cumprod(1)", x=A([[2.0, 0.0, 3.0], [0.0, 0.0, 5.0], [1.5, 2.0, 3.0]]))
rows(*methods("max min amax median"), *methods("max min amin argmax", "1"), x=TIES, smooth=False)
rows(
    "x.max()", "x.max(0)", "x.argmin()", "x.sort()", "x.sort(descending=True, stable=True)", x=EDGES[::-2], smooth=False
)
rows(*methods("logsumexp cumsum cumprod softmax log_softmax count_nonzero", "1"), "x.logsumexp((0, 2), True)", x=CUBE)
rows(*methods("softmax log_softmax cumsum", "-1"), "x.softmax(0)", x=CUBE)
rows(*methods("logsumexp softmax log_softmax", "1"), x=A([[1000.0, 1000.0, -1000.0], [-np.inf, 0, 1]]), smooth=False)
rows("x.logsumexp(0)", x=A([-np.inf, -np.inf]), smooth=False)
rows("x.sort()", "x.sort(0, True)", "x.argsort(1)", "x.topk(2)", "x.topk(1, 0, largest=False)", "x.topk(0)", x=CUBE)
rows("x.sort(stable=True, descending=True)", x=TIES, smooth=False)
rows(
    "i.unique()", "i.unique(return_inverse=True, return_counts=True)", "i.unique(dim=0)", i=A([[2, 1], [0, 2], [2, 1]])
)
rows("i.nonzero()", "i.nonzero(as_tuple=True)", "i[0, 0].nonzero()", "i[0].bincount()", i=A([[2, 0, 2], [0, 1, 0]]))

# Products
for left, right in (
    (M, (4, 2)), ((4,), (4,)), (M, (4,)), ((3,), M), (CUBE, (4, 2)), (CUBE, (4,)), ((3,), CUBE), ((2, 3), CUBE),
    (CUBE, (2, 4, 2)), ((2, 1, 2, 3), (3, 3, 2)), ((3, 0), (0, 2)), ((0, 4), (4, 2)),
):  # fmt: skip
    rows("x @ y", x=left, y=right)
rows("x.matmul(y)", "x.mm(y)", "x.mv(y[:, 0])", "x.mm(x.T)", "z.addmm(x, y, beta=2, alpha=3)", x=M, y=(4, 2), z=(2,))
rows("x @ y.T", x=between(0, 1, 2, 256), y=between(0, 1, 4, 256))
rows("x.bmm(y)", x=CUBE, y=(2, 4, 2))
rows("x.dot(y)", "x.outer(y)", x=(3,), y=(3,))
SQUARE = A([[3.0, 1.0, 0.5], [-1.0, 2.5, 0.2], [0.3, -0.7, 2.0]])
for shape in ((3,), (3, 2), (2, 3, 1)):
    rows("torch.linalg.solve(x, y)", x=SQUARE, y=shape)
rows("torch.linalg.solve(x, y)", x=np.stack([SQUARE, SQUARE.T]), y=(2, 3))
rows("torch.linalg.solve(x, y, left=False)", "x.inverse()", "torch.linalg.inv(x)", x=SQUARE, y=(2, 3))
for equation, shapes in {
    "ij,jk->ik": (M, (4, 2)), "ij,jk": (M, (4, 2)), "bij,bkj->bki": (CUBE, CUBE), "i,i->": ((3,), (3,)),
    "i,j->ij": ((3,), (2,)), "ii": ((3, 3),), "ii->i": ((3, 3),), "ijk->kj": (CUBE,), "...j,j->...": (CUBE, (4,)),
    "...i,...i->...": (CUBE, (3, 1)), "ij,j,jk->k": (M, (4,), (4, 2)), "iji,jK": ((2, 3, 2), M), "ij,ij->ij": (M, (1, 4)),
}.items():  # fmt: skip
    operands = dict(zip("xyz", shapes, strict=False))
    rows(f"torch.einsum('{equation}', {', '.join(operands)})", **operands)

# Shapes
rows("x.reshape(4, -1)", "x.reshape((24,))", "x.contiguous().view(-1, 2)", "x.flatten()", "x.flatten(1)", x=CUBE)
rows(
    "x.unflatten(2, (2, 2))", "x.ravel()", "x.mT.reshape(-1)", "x.mT.contiguous()", "x.clone()", "x.mT.clone()", x=CUBE
)
rows("x.transpose(0, -1)", "x.permute(-1, 0, 1)", "x.movedim(0, 2)", "x.mT", "x.flip(0, 2)", "x.flip([-1])", x=CUBE)
rows("x.t()", "x.T", "x.contiguous().view_as(x.T)", "x.reshape_as(x.T)", "x.narrow(1, 1, 2)", "x.select(1, -1)", x=M)
rows("x.squeeze()", "x.squeeze(0)", "x.squeeze(1)", "x.squeeze((0, 2))", "x.unsqueeze(-1)", x=(1, 3, 1))
rows("x.expand(2, 2, -1, 4)", "x.expand_as(x[0].mT * x)", "x.expand(1, 1, 3, 1)", "x.repeat(2, 1, 3)", x=(1, 3, 1))
rows("x.repeat(1, 1)", "x.repeat(2, 0, 1)", "x.tile(2)", "x.roll(1)", "x.roll((1, -2), (0, 1))", x=M)
rows("x.repeat_interleave(2)", "x.repeat_interleave(i, 0)", x=M, i=A([2, 0, 1]))
rows("x.flatten()", "x.unsqueeze(0)", "x.squeeze()", "x.expand(2)", "x.t()", "torch.stack([x, x])", x=())
rows(
    "torch.cat([x, y, x], 1)",
    "torch.cat((x, x))",
    "torch.cat([x.new_zeros(0), y])",
    "torch.hstack([x, y])",
    x=M,
    y=(3, 2),
)
rows("torch.stack([x, y])", "torch.stack((x, y, x), -1)", "torch.vstack([x[0], y])", x=M, y=M)
rows(
    "torch.column_stack([x, x])",
    "torch.meshgrid(x, y, indexing='xy')",
    "torch.meshgrid([x, y], indexing='ij')",
    x=(3,),
    y=(2,),
)
rows("torch.broadcast_tensors(x, y)", x=(3, 1), y=(2,))
rows("x.split(3, 1)", "x.split([1, 2])", "x.chunk(3, -1)", "x.unbind(1)", "list(x)", x=M)
rows("x.tril()", "x.triu(1)", "x.tril(-1)", "x.diagonal(1, 2, 1)", x=CUBE)
rows("x.diag()", "x.diag(1)", "x.diag(-2)", "x.diag(9)", "x.trace()", "x[0].diag()", "x[0].diag(-1)", x=M)
rows("x.double()", "x.to(torch.float64, copy=True)", "x.long()", "x.bool()", "x.detach()", "x.to('cpu')", x=M)

# Indexing
INDEX = A([2, 0, -1, 2])
for key in (
    "1", "-1, 2, 0", ":, 1:", "..., ::2", "None, 0", "1, ..., None", ":, 5:", "[1, 0, 1]", ":, i", "..., i", "0, :, i",
    "i % 2, :, i", ":, i, i", "i[:, None] % 2, i", "i % 2, 1, i", "0, m", ":, m", "..., m[0]", "i[1]", ":i[0]", "[]",
    "True", "np.array([1, 1])", "np.int64(1)", "range(2), range(2)", "[True, False]", "None, ..., i", "x > 0",
):  # fmt: skip
    rows(f"x[{key}]", x=CUBE, i=INDEX, m=MASK)
for key in ("1", ":, 1:", "..., ::2", "0, :, i[:2]", ":, i[:2], i[:2]", ":, m", "x > 0", "-1, 2, 0"):
    rows(f"h = x * 2; h[{key}] = y; h", f"h = x * 2; h[{key}] = 7; h", x=CUBE, y=(), i=INDEX, m=MASK)
rows("h = x * 2; h[1] = y; h", "h = x * 2; h[0] = y[None, None]; h", "h = x * 2; h[[2, 0]] = y; h", x=M, y=(4,))
rows("h = x * 2; h[1] += y; h", "h = x * 2; h[[2, 0]] *= y; h", "h = x.new_zeros(3, 4); h[1] = y; h", x=M, y=(4,))
PLACES = A([[3, 0], [1, 2], [0, 3]])
rows("x.gather(1, i)", "x.gather(0, i[:2] % 3)", "x.gather(-1, i * 0)", "x.index_select(1, i[:, 0])", x=M, i=PLACES)
rows("x.scatter(1, i, y)", "x.scatter(1, i, 1.5)", "x.scatter_add(1, i * 0, y)", x=M, y=(3, 2), i=PLACES)
rows("x.scatter(1, i, y.detach())", x=M, y=(3, 3), i=PLACES)
rows("x.index_add(1, i[1] * 0, y, alpha=2)", x=M, y=(3, 2), i=PLACES)

# In place, and through views
for edit in (
    "add_(y)", "sub_(y, alpha=2)", "mul_(y)", "div_(y.exp())", "pow_(2)", "exp_()", "tanh_()", "sigmoid_()", "relu_()",
    "clamp_(-1, 1)", "neg_()", "abs_()", "copy_(y)", "fill_(y[0])", "zero_()", "masked_fill_(y > 0, 3)",
):  # fmt: skip
    rows(f"h = x * 2; h.{edit}; h", f"h = x * 2; v = h[1:]; w = h.T; v.{edit}; h, v, w", x=M, y=(4,))
rows("h = x.T * 2; h[1:, ::2].mul_(y[:2]); h", "h = x.sum(); h.view(1).add_(y[0]); h", x=M, y=(4,))
rows(
    "h = x * 2; h.diagonal().mul_(y[1:]); h",
    "h = x * 2; v = h[0]; h += y; v",
    "h = x * 2; h.unsqueeze_(0); h",
    x=M,
    y=(4,),
)

# Logarithms, statistics and searching
rows("torch.logaddexp(x, y)", "x.dist(y)", "torch.dist(x, y, 1)", x=M, y=(4,))
rows("x.logaddexp(x * 0 + 1)", x=A([1.0, -40.0, 300.0]))
rows("x.detach().logaddexp(x.detach()[:, None])", "x.detach().xlogy(x.detach()[:, None])", x=EDGES, smooth=False)
rows("x.logit()", "torch.logit(x, 0.2)", "x.xlogy(y)", "torch.xlogy(2, x)", "x.xlogy(3)", x=UNIT, y=POSITIVE)
for arguments in ("x", "x, 1", "x, (0, 2), keepdim=True, correction=0", "x, False"):
    rows(*functions("var_mean std_mean", arguments), x=CUBE)
rows(*methods("nansum nanmean"), *methods("nansum nanmean", "1, True"), x=A([[1, np.nan, 3], [2, 5, 7]]), smooth=False)
rows("x.mode()", "torch.mode(x, 0, True)", "x[0, 0].mode()", x=TIES, smooth=False)
rows(
    "x.quantile(0.3)",
    "x.quantile(q, 1)",
    "x.quantile(q, -1, True)",
    "x.quantile(q[0], keepdim=True)",
    x=CUBE,
    q=A([0.1, 0.8]),
)
rows(*[f"x.quantile(0.4, 1, interpolation='{how}')" for how in ("lower", "higher", "nearest", "midpoint")], x=M)
rows("x.detach().histc(5)", "torch.histc(x.detach(), 3, -1, 1)", "x.detach()[0, 0].histc(3)", x=M)
rows("x.diff()", "x.diff(2, 0)", "torch.diff(x, prepend=x[:, :1], append=x)", "(x > 0).diff()", "x.diff(0)", x=M)
for arguments in ("", ", 1", ", 3", ", float('inf')"):  # PyTorch has no second derivative of these
    rows(f"torch.cdist(x, y{arguments})", x=CUBE, y=(2, 4), smooth=False)
rows("torch.cdist(x, y)", x=(26, 2), y=between(4, 5, 2, 2))
STEPS = A([-2.0, 0.0, 1.0, 1.0, 4.0])
rows("torch.searchsorted(s, x)", "torch.searchsorted(s, x, side='right')", "torch.searchsorted(s, 1)", s=STEPS, x=TIES)
rows("torch.searchsorted(x, x, sorter=x.argsort(), out_int32=True)", "torch.searchsorted(x[0, :0], x)", x=TIES)
rows(
    "torch.bucketize(x, s)", "torch.bucketize(x, s, right=True)", "torch.isin(x.detach(), s.detach())", s=STEPS, x=EDGES
)
rows("torch.isin(i, i[0], invert=True)", "torch.isin(2, i[0])", "torch.isin(i, 3)", i=PLACES)
rows("torch.manual_seed(1); x.multinomial(5, True)", "torch.manual_seed(1); torch.multinomial(x, 2)", x=POSITIVE)
rows(
    "x.take_along_dim(i, 1)",
    "x.take_along_dim(i[:1] - 2, 1)",
    "torch.take_along_dim(x.contiguous(), i[0])",
    x=M,
    i=PLACES,
)
rows("x.index_fill(1, i, 2)", "x.index_fill(0, i[:1], y[0, 0])", "x.index_copy(1, i, y)", x=M, y=(3, 2), i=A([2, 0]))
rows(
    "(x * 2).index_fill_(0, i, 2)",
    "x.detach().index_fill(1, i - 3, 2)",
    "(x * 2).index_copy_(1, i, y)",
    x=M,
    y=(3, 2),
    i=A([2, 0]),
)
rows("x.diag_embed()", "torch.diag_embed(x, -1, 2, 0)", "x.split(split_size=2, dim=1)", x=M)
rows("x.new(2, 3).zero_()", "x.new([[1, 2]])", "x.new()", "x.new(x.shape).fill_(1)", x=M)
rows(*functions("atleast_1d atleast_2d atleast_3d", "x, x[0], x[0, 0]"), "torch.atleast_3d(x)", x=M)
rows("z.baddbmm(x, y, beta=2, alpha=3)", "torch.baddbmm(z, x, y)", x=CUBE, y=(2, 4, 2), z=(2,))
rows(*[f"torch.tensordot(x, y, {dims})" for dims in (0, 2, ([2, 0], [1, -1]))], x=CUBE, y=(3, 4, 2))
rows("x.kron(y)", "torch.kron(y[0], x.contiguous())", x=(2, 3), y=(3, 2))
rows("x.cross(y, 1)", "torch.cross(x.T, y.T)", "torch.linalg.cross(x, y[:1])", x=(2, 3), y=(2, 3))

# nn.functional
ACTIVATIONS = [f"F.{name}(x)" for name in ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "logsigmoid")]
rows(*ACTIVATIONS, "F.gelu(x, approximate='tanh')", "F.softplus(x, 2, 1)", "F.elu(x, 0.5)", "F.tanh(x)", x=M)
rows(*ACTIVATIONS, "F.sigmoid(x)", x=A([-500.0, -30.0, 30.0, 500.0]), smooth=False)
rows(*[f"F.{name}(x * 2, inplace=True)" for name in ("relu", "leaky_relu", "elu", "silu")], x=M)
rows("F.softmax(x, 1)", "F.log_softmax(x, dim=0)", x=M)
for shape in (M, (4,), CUBE, (0, 4)):
    rows("F.linear(x, w, b)", "F.linear(x, w)", x=shape, w=(2, 4), b=(2,))
rows("torch.manual_seed(1); F.dropout(x, 0.3)", "F.dropout(x, 1.0)", "F.dropout(x, training=False)", x=M)
rows("F.one_hot(i)", "F.one_hot(i, 6)", i=PLACES)
LABELS, WEIGHTS = A([3, 0, 3]), between(0.5, 2, 4)
for reduction in ("reduction='mean'", "reduction='sum'", "reduction='none'"):
    rows(*[f"F.{name}_loss(x, y, {reduction})" for name in ("mse", "l1", "smooth_l1")], x=M, y=M)
    rows(
        f"F.binary_cross_entropy(x, y, {reduction})",
        f"F.binary_cross_entropy(x, y, w.detach(), {reduction})",
        x=UNIT,
        y=UNIT,
        w=WEIGHTS,
    )
    for options in ("", "w.detach(), ", "pos_weight=w.detach(), "):
        rows(f"F.binary_cross_entropy_with_logits(x, y, {options}{reduction})", x=M, y=UNIT, w=WEIGHTS)
    for options in ("", "w.detach(), ", "ignore_index=0, ", "w.detach(), ignore_index=0, label_smoothing=0.2, "):
        rows(f"F.cross_entropy(x, i, {options}{reduction})", x=M, i=LABELS, w=WEIGHTS)
        rows(f"F.cross_entropy(x, i, {options}{reduction})", x=(3, 4, 2), i=PLACES, w=WEIGHTS)
    rows(
        f"F.cross_entropy(x, y, w.detach(), label_smoothing=0.1, {reduction})",
        x=(3, 4, 2),
        y=between(0, 1, 3, 4, 2),
        w=WEIGHTS,
    )
    rows(f"F.nll_loss(x, i, {reduction})", f"F.cross_entropy(x[0], i[0], {reduction})", x=M, i=LABELS)
rows("F.cross_entropy(x, y)", "F.cross_entropy(x[0], y[0])", "F.smooth_l1_loss(x, y, beta=0.3)", x=M, y=UNIT)
rows("F.cross_entropy(x, i)", x=M, i=A([1, -100, 2]))
rows("F.cross_entropy(x, i)", x=A([[1000.0, -1000.0], [-np.inf, 0.0]]), i=A([1, 1]), smooth=False)
rows("F.binary_cross_entropy_with_logits(x, y)", x=A([-500.0, 500.0, 0.0]), y=A([1.0, 0.0, 1.0]), smooth=False)
rows("F.mse_loss(x, y)", x=(3, 1), y=(3,))

# Normalisations
rows(
    "F.layer_norm(x, (4,))", "F.layer_norm(x, [4], w, b)", "F.layer_norm(x, (4,), w, None, 0.1)", x=CUBE, w=(4,), b=(4,)
)
rows("F.layer_norm(x, (3, 4), w)", "F.layer_norm(x[0], (3, 4)).relu_()", "F.rms_norm(x, (3, 4), w, 0.1)", x=CUBE, w=M)
rows("F.layer_norm(x, (4,))", x=(0, 4))
rows("F.rms_norm(x, (4,))", "F.normalize(x)", "F.normalize(x, 1, 0)", "F.normalize(x, dim=-1, eps=100)", x=M)
rows("F.cosine_similarity(x, y)", "F.cosine_similarity(x, y[0], -1)", x=M, y=M)
rows(
    "F.group_norm(x, 2, w, b)",
    "F.group_norm(x, 1)",
    "F.instance_norm(x, weight=w, bias=b)",
    x=(2, 4, 3),
    w=(4,),
    b=(4,),
)
for shape in ((5, 3), (2, 3, 2, 2)):
    rows(
        "F.batch_norm(x, None, None, w, b, True)", "F.batch_norm(x, None, None, training=True)", x=shape, w=(3,), b=(3,)
    )
    rows("F.batch_norm(x, m.detach(), v.detach(), w, b)", x=shape, w=(3,), b=(3,), m=(3,), v=between(0.5, 2, 3))
rows(
    "a, b = m.detach() * 1, m.detach().exp(); F.batch_norm(x, a, b, training=True, momentum=0.3), a, b",
    "a, b = m.detach() * 1, m.detach().exp(); F.instance_norm(x, a, b), a, b",
    x=CUBE,
    m=(3,),
    smooth=False,  # the running statistics depend on x, outside the graph
)

# Convolution, pooling and resizing
IMAGES, SEQUENCES = (2, 2, 4, 5), (2, 2, 7)
for options in ("", ", b, 2, 1", ", b, (1, 2), (2, 0), (2, 1)", ", padding='same'"):
    rows(f"F.conv2d(x, w{options})", x=IMAGES, w=(3, 2, 3, 2), b=(3,))
rows("F.conv2d(x, w, groups=2)", "F.conv2d(x[0], w, b, padding='valid', groups=2)", x=IMAGES, w=(4, 1, 2, 2), b=(4,))
rows("F.conv2d(x, w, b)", "F.max_pool2d(x, 2)", "F.avg_pool2d(x, 2)", x=(0, 2, 3, 3), w=(3, 2, 1, 1), b=(3,))
rows("F.conv1d(x, w)", "F.conv1d(x, w, b, 2, 3, 2)", "F.conv1d(x[0], w, b)", x=SEQUENCES, w=(3, 2, 3), b=(3,))
for options in ("", ", b, 2, 1, (1, 0)", ", groups=2, dilation=2, output_padding=1"):
    rows(f"F.conv_transpose2d(x, w{options})", x=(2, 2, 2, 3), w=(2, 3, 3, 2), b=(3,))
rows("F.conv_transpose1d(x, w, b, 3, 1, 2)", x=(2, 2, 3), w=(2, 3, 2), b=(3,))
for options in ("2", "3, 2, 1", "(2, 3), ceil_mode=True", "2, 1, 1, 2, return_indices=True"):
    rows(f"F.max_pool2d(x, {options})", x=IMAGES)
rows(  # a second derivative of this is a third one of the pooling
    "h = F.max_pool2d(x, 2); torch.autograd.grad(h, x, h.sin(), create_graph=True)[0] * 2", x=(1, 2, 4)
)
rows("F.max_pool1d(x, 2)", "F.max_pool1d(x[0], 3, 2, 1, ceil_mode=True, return_indices=True)", x=SEQUENCES)
for values in (TIES, A([[-np.inf, -np.inf, np.nan, 2.0], [-np.inf, -np.inf, 1.0, np.nan]])):
    rows("F.max_pool2d(x[None], 2, 1, 1, return_indices=True)", x=values, smooth=False)
for options in ("2", "3, 2, 1", "3, 2, 1, True, False", "(3, 2), ceil_mode=True", "2, divisor_override=3"):
    rows(f"F.avg_pool2d(x, {options})", x=IMAGES)
rows("F.avg_pool1d(x, 3, 2, 1, count_include_pad=False)", "F.adaptive_avg_pool1d(x, 3)", x=SEQUENCES)
rows(*[f"F.adaptive_avg_pool2d(x, {size})" for size in ("1", "(2, 3)", "(None, 7)")], x=IMAGES)
rows("F.pad(x, (1, 2))", "F.pad(x, (2, -1, -1, 1), value=3)", "F.pad(x, (0, 0))", x=M)
for mode in ("reflect", "replicate", "circular"):
    rows(f"F.pad(x, (2, 1, 0, 2), '{mode}')", f"F.pad(x, (-1, 3), '{mode}')", x=CUBE)
for options in ("scale_factor=2", "(3, 7)", "(6, 3), mode='bilinear'", "None, 1.5, 'bilinear', True"):
    rows(f"F.interpolate(x, {options})", x=(1, 2, 4, 5))
rows("F.interpolate(x, 4, mode='linear')", "F.interpolate(x, 5, mode='nearest-exact')", x=SEQUENCES)
rows("torch.manual_seed(1); F.dropout2d(x, 0.4)", x=(3, 4, 2, 2))

# More activations and losses
rows("F.hardtanh(x)", "F.relu6(x * 5)", "F.selu(x)", "F.mish(x)", "F.hardtanh(x * 2, -2, 1, True)", x=M)
rows("F.relu6(x)", "F.prelu(x, w)", x=A([-1.0, 0.0, 6.0, 7.0]), w=(1,), smooth=False)
rows("F.prelu(x, w)", "F.prelu(x, w[:1])", x=CUBE, w=(3,))
rows("F.huber_loss(x, y)", "F.huber_loss(x, y, 'none', 0.5)", "F.huber_loss(x, y, delta=2, weight=y.exp())", x=M, y=M)
rows(*[f"F.kl_div(x, y, reduction='{name}')" for name in ("mean", "batchmean", "none")], x=M, y=UNIT)
rows("F.kl_div(x, y, reduction='sum', log_target=True)", "F.kl_div(x, y.detach().relu(), reduce=False)", x=M, y=M)
# Embeddings, recurrent cells and attention
rows("F.embedding(i, w)", "F.embedding(i[0, 0], w)", "F.embedding(i.int(), w)", i=PLACES, w=(5, 3))
for options in ("padding_idx=-2", "scale_grad_by_freq=True", "0, scale_grad_by_freq=True"):
    rows(f"F.embedding(i, w, {options})", i=PLACES, w=(5, 3), smooth=False)  # on purpose, not the true gradient
rows("h = w.detach() * 2; F.embedding(i, h, max_norm=3.0), h", i=PLACES, w=(5, 3), smooth=False)
for mode in ("sum", "mean", "max"):  # PyTorch has no second derivative of these
    rows(
        f"F.embedding_bag(i, w, mode='{mode}')",
        f"F.embedding_bag(i.flatten(), w, j, mode='{mode}', padding_idx=3)",
        i=PLACES, j=A([0, 1, 1, 4]), w=(5, 3), smooth=False,
    )  # fmt: skip
for cell, gates in (
    ("rnn_tanh_cell(x, h", 1),
    ("rnn_relu_cell(x, h", 1),
    ("gru_cell(x, h", 3),
    ("lstm_cell(x, (h, c)", 4),
):
    rows(
        f"torch.{cell}, w, u)", f"torch.{cell}, w, u, a, b)",
        x=(3, 4), h=(3, 2), c=(3, 2), w=(2 * gates, 4), u=(2 * gates, 2), a=(2 * gates,), b=(2 * gates,),
    )  # fmt: skip
ATTEND = "F.scaled_dot_product_attention(q, k, v"
for options in ("", ", m", ", b", ", is_causal=True", ", scale=0.3", ", m & m[:, :1]"):
    rows(f"{ATTEND}{options})", q=(2, 3, 2), k=(2, 4, 2), v=(2, 4, 3), m=MASK, b=M)
rows(f"torch.manual_seed(1); {ATTEND}, None, 0.3)", q=(2, 3, 2), k=(2, 4, 2), v=(2, 4, 3))
rows(f"{ATTEND}, enable_gqa=True)", q=(4, 3, 2), k=(2, 4, 2), v=(2, 4, 3))
rows(f"{ATTEND})", q=(3, 2), k=(4, 2), v=(4, 3))
# Arranging, measuring, margins and patches
rows(*[f"torch.rot90(x, {k}, (2, 1))" for k in range(4)], "x.unfold(1, 2, 1) * 2", "x.unfold(-1, 2, 2) * 2", x=CUBE)
rows("torch.cartesian_prod(x, y)", x=(2,), y=(3,))
rows("(x * 1).fill_diagonal_(2).clone()", "x.cov()", "x[0].cov(correction=0)", "torch.trapezoid(x, dx=0.5, dim=0)", x=M)
rows("x.corrcoef().triu(1)", "torch.hypot(x, y)", "torch.trapezoid(x, y)", "F.pairwise_distance(x, y)", x=M, y=(4,))
rows("(x * 1).index_put_((i,), y, accumulate=True)", "(x * 1).index_put_((i[1:],), y)", x=M, y=(4,), i=A([2, 2, 0]))
rows("F.triplet_margin_loss(x, y, z)", "F.triplet_margin_loss(x, y, z, 2, 1, swap=True, reduce=False)", x=M, y=M, z=M)
rows("F.margin_ranking_loss(x[0], y[0], t[i], 0.5)", x=M, y=M, t=A([1, -1]), i=A([0, 1, 1, 0]))
rows("F.cosine_embedding_loss(x, y, t, -0.5, reduction='none')", x=M, y=M, t=A([1, -1, -1]))
rows("F.hardswish(x * 3)", x=M)
rows("F.hardsigmoid(x.detach() * 3)", x=M)  # PyTorch rounds the slope to float32, even for float64
rows("torch.manual_seed(0); F.gumbel_softmax(x, 2)", x=M)
rows("torch.manual_seed(0); F.gumbel_softmax(x, hard=True, dim=0)", x=M, smooth=False)
rows(
    "F.pixel_shuffle(x, 2)", "F.unfold(x, 2)", "F.unfold(x[0], (2, 3), (2, 1), 1, 2)",
    "F.fold(x.flatten(2), (3, 3), 2, padding=(1, 1), dilation=(2, 1))",
    "F.adaptive_max_pool2d(x, 2)", "F.adaptive_max_pool2d(x, 1)", "F.adaptive_max_pool1d(x[0], 3)",
    "F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2, output_size=x.shape)",
    "F.interpolate(x, (5, 3), mode='bicubic')", "F.interpolate(x, scale_factor=2, mode='bicubic', align_corners=True)",
    x=(1, 4, 3, 4),
)  # fmt: skip

"""What the table of operations times: the rows of tests/table.py at new sizes, and layers at realistic ones.

A case is a dict, for JSON: `code`, its `inputs` as [kind, shape, low, high], and `setup`, code that runs once.
"""

import ast
import math
import random
import re

import numpy as np

from tests.table import TABLE, Between

ELEMENTS = {"small": 100, "large": 1_000_000}
# Here a kernel's or a channel's size cannot grow with the rest.
NEEDS_REAL_SHAPES = re.compile(
    r"conv|pool|interpolate|fold|pad\(|(layer|batch|group|instance|rms)_norm|embedding|attention"
)


def features(code):
    """The functions, operators and kinds of subscript in a row."""
    found = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute):
            found.add(node.attr)
        elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.AugAssign):
            found.add(type(node.op).__name__)
        elif isinstance(node, ast.Compare):
            found.add(type(node.ops[0]).__name__)
        elif isinstance(node, ast.Subscript):
            names = sorted({each.id for each in ast.walk(node.slice) if isinstance(each, ast.Name)} - {"np", "range"})
            found.add(f"{type(node.ctx).__name__}{names}")
    # A reduction along an axis is other code than one over all.
    if whole := re.fullmatch(r"x\.(?!topk|\w*squeeze|flatten)(\w+)\((0|-?1)\)", code):
        found.add(f"{whole[1]} along {'the first' if whole[2] == '0' else 'a later'} axis")
    return found


def described(spec):
    if isinstance(spec, tuple):
        return ["normal", spec, 0, 0]
    if isinstance(spec, Between):
        return ["uniform", spec.shape, spec.low, spec.high]
    array = np.asarray(spec)
    if array.dtype.kind == "f":
        finite = array[np.isfinite(array)]
        return ["uniform", array.shape, float(finite.min(initial=0)), float(finite.max(initial=1))]
    return (
        ["bool", array.shape, 0, 0] if array.dtype == bool else ["int", array.shape, 0, int(array.max(initial=0)) + 1]
    )


def inputs_of(row):
    used = {node.id for node in ast.walk(ast.parse(row.code)) if isinstance(node, ast.Name)}
    return {name: described(spec) for name, spec in row.inputs.items() if name in used}


def rank_of(row):
    """The most dimensions that grow, in any input; 0 if the row has nothing to grow, or is about an edge case."""
    shapes = [shape for _, shape, _, _ in inputs_of(row).values()]
    if not row.smooth or not shapes or any(0 in shape for shape in shapes) or NEEDS_REAL_SHAPES.search(row.code):
        return 0
    return max(sum(size > 1 for size in shape) for shape in shapes)


def rescaled(row, side, seed):
    """Each of the row's sizes becomes an odd one near `side`. Equal sizes stay equal and larger ones larger, so
    broadcasting still works and indices stay in range."""
    inputs, rng = inputs_of(row), random.Random(f"{seed} {row.code}")
    sizes = {size for _, shape, _, _ in inputs.values() for size in shape if size > 1}
    for kind, _, _, high in inputs.values():
        sizes |= {high} if kind == "int" and high > max(sizes, default=1) else set()
    new, last = {1: 1}, 1
    for old, drawn in zip(sorted(sizes), sorted(side * rng.uniform(0.85, 1.15) for _ in sizes), strict=True):
        new[old] = last = max(int(drawn) | 1, last + 2)
    for each in inputs.values():
        each[1] = [new[size] for size in each[1]]
        if each[0] == "int":
            each[3] = new[min(size for size in new if size >= each[3])]
    return {"code": row.code, "inputs": inputs, "setup": ""}


def at_each_size(row, seed, largest_result):
    """The row's case for each size. A result may have more dimensions than any input, as in `outer`, so it is tried."""
    rank = rank_of(row)
    side = max(5, 4000 ** (1 / rank) if rank > 2 else 25)
    elements = largest_result(rescaled(row, side, seed))
    rank = max(rank, round(math.log(max(elements, 1), side)))
    return {size: rescaled(row, count ** (1 / rank), seed) for size, count in ELEMENTS.items()}


def rows_in_order(text):
    """The plainest row of each function comes first, and of those the ones with matrices."""
    rows = [row for row in TABLE if text in row.code]
    return sorted(rows, key=lambda row: (len(features(row.code)), rank_of(row) < 2))


# Small and large: the batch, channels in and out, an image's side, a sequence's length, a head's width, a layer's,
# a vocabulary, and a data set's rows.
SIZES = {
    "n": (3, 63), "c": (3, 17), "k": (5, 33), "s": (9, 31), "t": (7, 63), "e": (5, 63), "d": (9, 255),
    "words": (21, 5001), "rows": (101, 10_001),
}  # fmt: skip
IMAGES, SEQUENCES, HEADS = {"x": "n, c, s, s"}, {"x": "n, t, d"}, "n, 4, t, e"
LAYERS = [
    ("F.conv2d(x, w, b, padding=1)", IMAGES | {"w": "k, c, 3, 3", "b": "k,"}),
    ("F.conv2d(x, w, stride=2)", IMAGES | {"w": "k, c, 5, 5"}),
    ("F.conv2d(x, w, b)", {"x": "n, 1, s, s", "w": "k, 1, 3, 3", "b": "k,"}),
    ("F.conv2d(x, w, padding=1, groups=len(w))", IMAGES | {"w": "c, 1, 3, 3"}),
    ("F.conv1d(x, w, b)", {"x": "n, e, d", "w": "k, e, 5", "b": "k,"}),
    ("F.conv_transpose2d(x, w, stride=2, padding=1)", {"x": "n, k, s // 2, s // 2", "w": "k, c, 4, 4"}),
    *[(f"F.{name}_pool2d(x, {options})", IMAGES) for name in ("max", "avg") for options in ("2", "3, 2, 1")],
    *[(f"F.{name}_pool1d(x, 2)", SEQUENCES) for name in ("max", "avg")],
    ("F.adaptive_avg_pool2d(x, 1)", IMAGES),
    ("F.interpolate(x, scale_factor=2)", {"x": "n, c, s // 2, s // 2"}),
    ("F.pad(x, (1, 1, 2, 2))", IMAGES),
    ("F.layer_norm(x, w.shape, w, b)", SEQUENCES | {"w": "d,", "b": "d,"}),
    ("F.rms_norm(x, w.shape, w)", SEQUENCES | {"w": "d,"}),
    ("F.batch_norm(x, None, None, w, b, True)", IMAGES | {"w": "c,", "b": "c,"}),
    ("F.batch_norm(x, None, None, w, b, True)", {"x": "n * t, d", "w": "d,", "b": "d,"}),
    ("F.group_norm(x, 1, w, b)", IMAGES | {"w": "c,", "b": "c,"}),
    ("F.embedding(i, w)", {"w": "words, d", "i": "n, t"}),
    *[
        (f"F.scaled_dot_product_attention(q, u, v{how})", dict.fromkeys("quv", HEADS))
        for how in ("", ", is_causal=True")
    ],
    # The table has these only at sizes that cannot change.
    *[(f"x.{call}", SEQUENCES) for call in ("reshape(-1, len(x))", "unflatten(0, (1, -1))", "nan_to_num()")],
    *[(f"x.{name}(0)", SEQUENCES) for name in ("cumsum", "logsumexp", "sort")],
]
MODULES = [
    *[(f"nn.{name}(e, e, batch_first=True)", "(x)[0]", {"x": "n, t, e"}) for name in ("RNN", "GRU", "LSTM")],
    ("nn.MultiheadAttention(4 * c, 4, batch_first=True)", "(x, x, x)[0]", {"x": "n, t, 4 * c"}),
    ("nn.TransformerEncoderLayer(4 * c, 4, d, 0.0, batch_first=True)", "(x)", {"x": "n, t, 4 * c"}),
]
OPTIMIZERS = [
    "SGD(params, 1e-3)",
    "SGD(params, 1e-3, 0.9)",
    *[f"{n}(params)" for n in ("Adam", "AdamW", "RMSprop", "Adagrad")],
]
PARAMETERS = """
params = [nn.Parameter(torch.randn(shape, dtype=dtype)) for _ in range(4) for shape in ((2 * d, 2 * d), (2 * d,))]
for param in params:
    param.grad = torch.randn_like(param)
"""
DATA = "dataset = data.TensorDataset(torch.randn(rows, e, dtype=dtype), torch.arange(rows))\n"
STATE = PARAMETERS + "state = {str(i): param.detach() for i, param in enumerate(params)}\n"
CHORES = [
    *[
        (f"torch.optim.{made}.step()", "optimizer.step()", f"{PARAMETERS}optimizer = torch.optim.{made}")
        for made in OPTIMIZERS
    ],
    ("", "nn.utils.clip_grad_norm_(params, 1.0)", PARAMETERS),
    ("", "list(data.DataLoader(dataset, 32, shuffle=True))", DATA),
    ("", "list(data.DataLoader(pairs, 32))", DATA + "pairs = [dataset[i] for i in range(rows)]"),
    ("", "torch.save(state, io.BytesIO())", STATE),
    ("", "torch.load(io.BytesIO(saved))", STATE + "torch.save(state, file := io.BytesIO())\nsaved = file.getvalue()"),
]


def written_out(seed):
    """For each layer, optimizer and chore, its case at each size."""
    entries = [{"code": code, "inputs": inputs, "setup": ""} for code, inputs in LAYERS]
    entries += [
        {"name": made + call, "code": f"layer{call}", "inputs": inputs, "setup": f"layer = {made}.to(dtype)"}
        for made, call, inputs in MODULES
    ]
    entries += [{"name": name or code, "code": code, "inputs": {}, "setup": setup} for name, code, setup in CHORES]
    for entry in entries:
        rng, cases = random.Random(f"{seed} {entry['code']}"), {}
        for i, size in enumerate(ELEMENTS):
            sizes = {name: int(pair[i] * rng.uniform(0.9, 1.1)) | 1 for name, pair in SIZES.items()}
            inputs = {
                name: ["int" if name == "i" else "normal", eval(shape, {}, sizes), 0, sizes["words"]]
                for name, shape in entry["inputs"].items()
            }
            cases[size] = entry | {"inputs": inputs, "sizes": sizes}
        yield cases

"""Bad input raises the type that PyTorch raises, says what is wrong, and changes nothing."""

import re

import pytest
import torch

import minigrad
from minigrad import nn
from tests.oracle import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SETUP = "x = torch.ones(2, 3); w = torch.ones(2, 3, requires_grad=True); i = torch.tensor([0, 1]); "

CASES = {
    "nn.MSELoss(x, x)": "Make the loss first",
    "nn.CrossEntropyLoss(x, i)": "Make the loss first",
    "torch.add(w, x, out=x)": "automatic differentiation",
    "torch.div(i, 2, out=i)": "can't be cast",
    "torch.optim.SGD(nn.Linear(1, 1).parameters, 0.1)": "with the parentheses",
    "torch.tensor([float('nan')], dtype=torch.long)": "NaN cannot be converted",
    # Shapes
    "x + torch.ones(2)": r"add: shapes \(2, 3\) and \(2,\) do not broadcast",
    "x @ x": r"matmul.*2x3 and 2x3.*transpose",
    "x.mm(x[0])": r"mm.*\(2, 3\) and \(3,\)",
    "x[0].dot(x[:, 0])": "3 and 2",
    "torch.ones(2, 2, 3) @ torch.ones(3, 3, 2)": r"matmul.*\(2, 2, 3\).*\(3, 3, 2\)",
    "nn.Linear(4, 5)(x)": r"Linear\(in_features=4, out_features=5\).*\(2, 3\).*flatten",
    "x.view(4, -1)": r"invalid for input of size 6",
    "x.T.view(-1)": "Use .reshape",
    "x.view(2.0, 3)": "whole numbers",
    "x.sum(2)": r"sum: Dimension out of range.*\(2, 3\)",
    "x.sum((0, 0))": "more than once",
    "x.permute(0)": "each dimension",
    "x.expand(4, 3)": "only sizes of 1",
    "x.unsqueeze(4)": "unsqueeze",
    "x.split([1, 1], 1)": "add up",
    "x.topk(4)": "k=4",
    "x[:0].max()": "nothing to choose",
    "x[:0].max(0)": "nothing to choose",
    "x[:0].argmax()": "nothing to choose",
    "torch.cat([x, x.T])": r"cat.*\(2, 3\) and \(3, 2\)",
    "torch.cat([x.sum(), x.sum()])": "stack",
    "torch.cat([])": "non-empty",
    "torch.stack([x, x.T])": "entry 1",
    "torch.stack(x)": "list or tuple",
    "torch.einsum('ij,jk', x, x)": "lengths",
    "torch.linalg.solve(torch.zeros(2, 2), x)": "singular",
    "torch.linalg.solve(x, x)": "square",
    "torch.zeros(-1)": "negative",
    "torch.tensor([[1], [1, 2]])": "equal length",
    "torch.tensor([x, x])": "stack",
    "x.item()": "6 elements",
    "float(x)": "one element",
    "bool(x)": "any",
    "len(x.sum())": "0-d",
    # Indices
    "x[2]": "out of bounds",
    "x[:, torch.tensor([3])]": "out of bounds",
    "x[0, 0, 0]": "too many",
    "x[::-1]": "flip",
    "x[x[0]]": "long",
    "x[torch.ones(3).bool()]": "did not match",
    "x[0] = torch.ones(2); x": "setitem",
    "x.gather(1, i[:, None] - 1)": "index -1",
    "x.gather(1, i)": "unsqueeze",
    "x.scatter(1, i[:, None] + 3, 1)": "index 4",
    "x.index_select(0, i + 1)": "index 2",
    # Types
    "x @ x.T.double()": "same dtype.*float32.*float64",
    "nn.Linear(3, 1)(x.double())": "linear.*float64.*float32.*float\\(\\)",
    "nn.Linear(3, 1)(x.numpy())": "torch.tensor",
    "i.mean()": "mean.*int64",
    "i.softmax(0)": "softmax",
    "i.requires_grad_()": "floating point",
    "i.add_(0.5)": "can't be cast",
    "i // 0": "ZeroDivisionError",
    "i ** -1": "negative",
    "(x > 0) - (x > 0)": "~",
    "x + 'a'": "unsupported operand",
    "torch.exp(2.0)": "expected a Tensor",
    "x.masked_fill(x, 0)": "boolean",
    "torch.zeros(2, dtype=np.float32)": "torch.dtype",
    "torch.from_numpy(np.array(['a']))": "astype",
    "torch.from_numpy([1])": "np.ndarray",
    "torch.tensor('a')": "str",
    "w.numpy()": "detach",
    "torch.device('gpu')": "'cpu' and 'cuda'",
    "x.sum(wrong=1)": "wrong",
    # Losses
    "F.cross_entropy(x, i + 2)": r"Target 3 is out of bounds.*\(2, 3\).*0 to 2",
    "F.cross_entropy(x, i - 1)": "Target -1",
    "F.nll_loss(x, i + 2, reduction='none')": "Target 3",
    "F.cross_entropy(x, i.float())": "long",
    "F.cross_entropy(x, i.int())": "long",
    "F.cross_entropy(x, i[:, None])": "squeeze",
    "F.cross_entropy(x, i[:1])": r"\(2, 3\).*\(1,\)",
    "F.cross_entropy(x, x.long())": "probabilities",
    "F.cross_entropy(x, i, torch.ones(2))": "3 classes",
    "F.binary_cross_entropy(x * 2, x)": "between 0 and 1.*sigmoid",
    "F.binary_cross_entropy(x * float('nan'), x)": "between 0 and 1",
    "F.binary_cross_entropy(x, -x)": "target",
    "F.binary_cross_entropy(x, x.long())": "same dtype",
    "F.binary_cross_entropy(x[:, :1], x[:, 0])": "view_as",
    "F.binary_cross_entropy_with_logits(x[:, :1], x[:, 0])": "view_as",
    "F.mse_loss(x, x.T)": "mse_loss",
    "F.mse_loss(x, x, reduction='average')": "average",
    "F.one_hot(i, 1)": "num_classes",
    "nn.Dropout(2)": "between 0 and 1",
    # The graph
    "(w * 2).backward()": r"scalar outputs.*\(2, 3\)",
    "(w * 2).backward(x[0])": "Mismatch in shape",
    "x.sum().backward()": "requires_grad=True",
    "y = (w * 2).sum(); y.backward(); y.backward()": "second time.*MulBackward0.*retain_graph",
    "h = w.tanh(); h.sum().backward(); (h * w).sum().backward()": "detach",
    "torch.autograd.grad(w.sum(), x)": "does not require grad",
    "torch.autograd.grad(w.sum(), w * 2)": "allow_unused",
    "(w * 2).requires_grad = False; w": "leaf",
    "w.grad = x[0]; w": r"\(2, 3\)",
    "x.register_hook(print)": "doesn't require",
    # In place
    "w.add_(1)": "leaf.*no_grad",
    "w[0] = 1; w": "leaf",
    "w[0].zero_()": "view of a leaf",
    "x[0].add_(x)": "broadcast shape",
    "x[0].expand(2, 3).add_(1)": "clone",
    "y = w.exp(); y.add_(1); y.sum().backward()": r"inplace.*ExpBackward0.*\(2, 3\)",
    "y = w.exp(); y.detach().zero_(); y.sum().backward()": "inplace",
    "y = w.exp(); y.T[0] = 0; y.sum().backward()": "inplace",
    "y = w * x; x[0].mul_(2); y.sum().backward()": "inplace",
    "y = w[i]; i.zero_(); y.sum().backward()": "inplace",
    "y = F.cross_entropy(w, i); i.zero_(); y.backward()": "inplace",
    "y = (w * w).sum(); nn.init.zeros_(w); y.backward()": "inplace",
    "y = (w * w).sum(); w.sum().backward(); torch.optim.SGD([w], 1).step(); y.backward()": "optimizer.step",
    "y = (w * w).sum(); w.sum().backward(); torch.optim.Adam([w]).step(); y.backward()": "optimizer.step",
    "h = w * 2; v = torch.no_grad()(lambda: h[0])(); v.mul_(2)": "no_grad",
    # Modules, optimizers and data
    "nn.Module()(x)": "forward",
    "nn.Linear(1, 1).weight = x; x": "Parameter",
    "nn.Sequential(F.relu)": "Module",
    "nn.Sequential()[0]": "out of range",
    "nn.Linear(1, 1).load_state_dict(nn.Linear(2, 1).state_dict())": "size mismatch for weight",
    "nn.Linear(1, 1).load_state_dict({})": 'Missing key.*"weight", "bias"',
    "nn.init.xavier_uniform_(x[0])": "bias",
    "torch.optim.SGD([], 0.1)": "empty",
    "torch.optim.SGD(w, 0.1)": "list",
    "torch.optim.SGD([w * 2], 0.1)": "non-leaf",
    "torch.optim.SGD([w], -1)": "lr",
    "torch.optim.SGD([w], nesterov=True)": "momentum",
    "torch.optim.Adam([w], betas=(0.9, 1.0))": "betas",
    "data.TensorDataset(x, x.T)": "Size mismatch",
    "data.random_split(x, [1, 2])": "Sum of input lengths",
    "data.DataLoader(x, batch_size=0)": "batch_size",
    "data.DataLoader(x, shuffle=True, sampler=[0])": "exclusive",
    "list(data.DataLoader([x, x.T], 2))": "equal size",
    "list(data.DataLoader([x.numpy(), x.T.numpy()], 2))": "equal size",
    "list(data.DataLoader([None]))": "NoneType",
}


@pytest.mark.parametrize(("code", "message"), CASES.items(), ids=list(CASES))
def test_the_type_is_pytorchs_and_the_message_helps(code, message):
    with pytest.raises(Exception) as theirs:
        run(torch, SETUP + code)
    built_in = next(kind for kind in theirs.type.__mro__ if kind.__module__ == "builtins")
    with pytest.raises(built_in, match=re.compile(message, re.DOTALL)):
        run(minigrad, SETUP + code)


def test_a_backward_that_fails_midway_changes_no_gradient():
    early, late = minigrad.ones(2, requires_grad=True), minigrad.ones(2, requires_grad=True)
    h = early.exp()
    h.sum().backward()
    before = early.grad.tolist()
    with pytest.raises(RuntimeError, match="second time"):
        (h * late + early).sum().backward()
    assert early.grad.tolist() == before and late.grad is None and minigrad.is_grad_enabled()


def test_a_refused_state_dict_changes_no_parameter():
    layer = nn.Linear(2, 2)
    before = layer.weight.tolist()
    with pytest.raises(RuntimeError, match="size mismatch for bias"):
        layer.load_state_dict({"weight": minigrad.zeros(2, 2), "bias": minigrad.zeros(3)})
    assert layer.weight.tolist() == before


def test_a_refused_edit_changes_no_value():
    x = minigrad.arange(3)
    for edit in (lambda: x.div_(2), lambda: x.__setitem__([0, 7], 9), lambda: x.add_(minigrad.ones(2, 3).long())):
        with pytest.raises((RuntimeError, IndexError)):
            edit()
    assert x.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "name",
    [
        "torch.fft",
        "torch.nn.AdaptiveLogSoftmaxWithLoss",
        "F.grid_sample",
        "torch.optim.Rprop",
        "torch.linalg.qr",
        "torch.ones(1).svd",
        "nn.ReLU().share_memory",
    ],
)
def test_a_missing_name_says_so(name):
    with pytest.raises(AttributeError, match=f"minigrad.*{name.split('.')[-1]}"):
        run(minigrad, name)


@pytest.mark.parametrize(
    ("code", "argument"),
    [
        ("torch.exp(x, out=x)", "out"),
        ("torch.zeros(1, layout=None)", "layout"),
        ("torch.rand(1, pin_memory=True)", "pin_memory"),
        ("torch.optim.Adam([w], capturable=True)", "capturable"),
        ("torch.optim.SGD([w], differentiable=True)", "differentiable"),
        ("torch.autograd.grad(w.sum(), w, is_grads_batched=True)", "is_grads_batched"),
        ("torch.linalg.norm(x, 2)", "ord"),
    ],
)
def test_an_argument_that_is_not_honoured_is_refused_by_name(code, argument):
    with pytest.raises((TypeError, NotImplementedError), match=argument):
        run(minigrad, SETUP + code)

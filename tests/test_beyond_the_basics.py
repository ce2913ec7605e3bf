"""What later courses reach for: decompositions, function transforms, backward hooks, lazy layers, and switched-off AMP."""

import subprocess
import sys
from importlib import import_module

import pytest

import minigrad
from minigrad import nn
from minigrad.vision.transforms import functional as TF
from tests.data_folder import ROOT
from tests.oracle import assert_same, check, on_both, run

# Each is a function of x that does not depend on the signs of the vectors.
SQUARE = [
    "L.det(x)", "L.slogdet(x).logabsdet", "L.slogdet(x).sign * x.sum()", "torch.logdet(s)", "L.cholesky(s)",
    "L.cholesky(s, upper=True)", "L.eigvalsh(s)", "L.eigh(s, 'U').eigenvectors ** 2", "L.matrix_power(x, 5)",
    "L.matrix_power(s, -2)", "L.matrix_power(x, 0) * x",
]  # fmt: skip
ANY_SHAPE = [
    "L.svdvals(x)",
    "L.svd(x, False).U ** 2",
    "L.svd(x).Vh[..., :2, :] ** 2",
    "L.pinv(x)",
    "L.pinv(x, rtol=0.6)",
]
FACTORED = [(code, (2, 3, 3)) for code in SQUARE] + [
    (code, shape) for code in ANY_SHAPE for shape in ((4, 2), (2, 3, 5))
]


def two_derivatives(torch, code, shape, device="cpu"):
    x = torch.randn(shape, dtype=torch.float64).to(device).requires_grad_()
    s = x @ x.mT + torch.eye(shape[-2], device=device)
    y = run(torch, code, L=torch.linalg, x=x, s=s)
    (first,) = torch.autograd.grad(y, x, torch.randn(y.shape, dtype=y.dtype).to(y), create_graph=True)
    return y, first, torch.autograd.grad((first * x).sum(), x)


@pytest.mark.parametrize(("code", "shape"), FACTORED)
def test_decompositions_on_both_devices(code, shape, cuda):
    ours, theirs = on_both(two_derivatives, code, shape)
    assert_same(ours, theirs)
    minigrad.manual_seed(0)
    assert_same(two_derivatives(minigrad, code, shape, "cuda"), theirs)


NET = "m = nn.Sequential(nn.Linear(3, 2), nn.Tanh()); x = torch.randn(4, 3); f = torch.func; "
SEEN = "seen = []; note = lambda _, i, o: seen.append((i, o)); "
GAUSS = "a = torch.randn(2, 3, 3, dtype=torch.float64).requires_grad_(); s = a @ a.mT + torch.eye(3); u = torch.randn(3, dtype=a.dtype); "


@pytest.mark.parametrize(
    "code",
    [
        "x = torch.randn(4, 2) @ torch.randn(2, 5); torch.linalg.matrix_rank(x), torch.linalg.pinv(x), torch.det(x[:1, :1])",
        "repr(torch.linalg.slogdet(-torch.eye(3))), torch.logdet(-torch.eye(3)), torch.det(torch.zeros(2, 2))",
        NET + "y = f.vmap(f.jacrev(m))(x); y.square().sum().backward(); y, m[0].weight.grad",
        NET + "y = f.grad(lambda a, b: (a * b).sin().sum(), (0, 1))(x, x[0]); y, y[0].requires_grad",
        NET + "f.grad_and_value(lambda a: (a.norm(), {'twice': 2 * a}), has_aux=True)(x)",
        NET + "f.hessian(lambda a: m(a).sum())(x[0]), f.jacfwd(lambda a: (a.exp(), a.sum()))(x[0])",
        NET + "f.grad(lambda a: a * f.grad(lambda b: a + b * b)(a))(x[0, 0])",
        NET + "p = dict(m.named_parameters()); f.vmap(f.grad(lambda p, a: f.functional_call(m, p, a).sum()), (None, 0))(p, x), m(x)",
        NET + "torch.vmap(lambda a, b: (a * b['k'], a.sum()), (1, {'k': 0}), (1, 0))(x, {'k': x.T})",
        NET + SEEN + "[each.register_full_backward_hook(note) for each in m]; m(x).square().sum().backward(); seen",
        NET + "m[1].register_full_backward_hook(lambda _, i, o: (i[0] * 3,)); m(x).sum().backward(); m[0].weight.grad",
        NET + SEEN + "m.register_full_backward_hook(note).remove(); m(x).sum().backward(); seen",
        SEEN + "m = nn.CosineSimilarity(); m.register_full_backward_hook(note); m(torch.randn(2, 3), torch.randn(2, 3, requires_grad=True)).sum().backward(); seen",
        "m = nn.Sequential(nn.LazyConv2d(4, 3, groups=2), nn.Flatten(), nn.LazyLinear(2)); o = torch.optim.SGD(m.parameters(), 0.1); r = repr(m); m(torch.randn(1, 2, 4, 4)).sum().backward(); o.step(); r, repr(m), m.state_dict()",
        "x = torch.linspace(-4, 4, 9, requires_grad=True); nn.Hardsigmoid()(x).square().sum().backward(); x.grad",
        "x = torch.eye(3, requires_grad=True); (torch.linalg.pinv(x).sum() + torch.linalg.svdvals(x).sum() + torch.linalg.eigvalsh(x).sum()).backward(); x.grad",
        "m = nn.Sequential(nn.LazyLinear(2)); m.load_state_dict(nn.Sequential(nn.Linear(3, 2)).state_dict()); m(torch.ones(3))",
        "m = nn.utils.spectral_norm(nn.ConvTranspose2d(2, 3, 2)); x = torch.randn(1, 2, 2, 2); (m(x) + m(-x * 2)).sum().backward(); m.eval()(x), m.weight_orig.grad, m.state_dict()",
        "m = nn.BatchNorm1d(2); a = torch.optim.swa_utils.AveragedModel(m); [(nn.init.normal_(m.weight), m(torch.randn(3, 2)), a.update_parameters(m)) for _ in range(3)]; a.state_dict()",
        "repr(nn.Sequential(nn.PixelShuffle(2), nn.Unfold(2), nn.MaxUnpool2d(2), nn.AdaptiveMaxPool1d(1), nn.Hardswish(True), nn.TripletMarginLoss(), nn.DataParallel(nn.ReLU())))",
        "x = torch.randn(1, 2, 4, 4) * 3; nn.Unfold(2, 1, 1, 2)(x), nn.Hardswish(True)(x * 1), nn.AdaptiveMaxPool1d(3)(x[0]), nn.DataParallel(nn.ReLU())(x)",
        *[
            GAUSS + f"d = torch.distributions.MultivariateNormal(u, {form}); z = d.rsample((2,)); p = d.log_prob(z.detach()); (z.sum() + p.sum()).backward(); z, p, a.grad, d.entropy(), d.variance, d.covariance_matrix, d.precision_matrix, d.scale_tril"
            for form in ("s", "precision_matrix=s", "scale_tril=s.tril()")
        ],
        "s = torch.amp.GradScaler(); s.is_enabled(), s.get_scale(), s.state_dict(), torch.autocast('cuda')(torch.ones)(1), str(torch.get_default_device())",
    ],
)  # fmt: skip
def test_as_pytorch(code):
    import_module("torch.func")
    check(code)


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("torch.autocast('cpu')", NotImplementedError, "enabled=False"),
        ("torch.amp.GradScaler('cpu')", NotImplementedError, "enabled=False"),
        ("torch.ones(1).to(torch.bfloat16)", NotImplementedError, "bfloat16"),
        ("torch.ones(1, dtype=torch.bfloat16)", NotImplementedError, "bfloat16"),
        ("torch.set_default_device('cuda')", NotImplementedError, r"\.to\(device\)"),
        ("torch.linalg.cholesky(-torch.eye(2))", minigrad.linalg.LinAlgError, "not positive definite"),
        ("torch.linalg.det(torch.ones(2, 3))", RuntimeError, r"det: expected square.*\(2, 3\)"),
        ("torch.linalg.det(torch.ones(2, 2).long())", RuntimeError, "float"),
        ("torch.func.grad(torch.sin)(torch.ones(2))", RuntimeError, "0-d"),
        ("torch.vmap(torch.add)(torch.ones(2), torch.ones(3))", ValueError, r"\[2, 3\]"),
        ("torch.vmap(F.dropout)(torch.ones(2, 2))", RuntimeError, "random"),
        ("F.fold(torch.ones(1, 4, 5), 3, 2)", RuntimeError, "channels × 4, 4"),
        ("F.pixel_shuffle(torch.ones(3, 1, 1), 2)", RuntimeError, "divisible"),
        ("torch.ones(2).unfold(0, 3, 1)", RuntimeError, "size=3"),
        ("torch.distributions.MultivariateNormal(torch.ones(2), -torch.eye(2))", ValueError, "positive definite"),
    ],
)
def test_refusals(code, error, words):
    with pytest.raises(error, match=words):
        run(minigrad, code)


def test_transforms_as_functions():
    x = minigrad.arange(12.0).view(1, 3, 4)
    assert_same([TF.hflip(x), TF.vflip(x), TF.normalize(x, 1, 2)], [x.flip(2), x.flip(1), (x - 1) / 2])
    assert_same([TF.crop(x, 1, 1, 2, 2), TF.center_crop(x, (1, 2))], [x[:, 1:, 1:3], x[:, 1:2, 1:3]])
    assert TF.crop(x, 2, -1, 2, 2).tolist() == [[[0, 8], [0, 0]]]
    assert TF.resize(x, (6, 8)).shape == TF.pad(x, (2, 1, 2, 2)).shape == (1, 6, 8)
    pytest.importorskip("PIL")
    assert_same(TF.to_tensor(TF.hflip(TF.rgb_to_grayscale(TF.to_pil_image(x.byte())))), x.flip(2) / 255)


def test_a_program_can_import_safetensors_torch(tmp_path):
    library, program, file = pytest.importorskip("safetensors.torch"), tmp_path / "p.py", tmp_path / "x.safetensors"
    library.save_file({"x": import_module("torch").arange(3.0)}, file)
    program.write_text(
        "import sys, safetensors.torch\nfrom safetensors.torch import load_file\n"
        "safetensors.torch.save_file({'y': load_file(sys.argv[1])['x'] * 2}, sys.argv[1], metadata={'a': 'b'})"
    )
    subprocess.run([sys.executable, "-m", "minigrad", "run", program, file], check=True, cwd=ROOT)
    assert library.load_file(file)["y"].tolist() == [0, 2, 4]


@pytest.mark.filterwarnings("ignore::minigrad.jit.CompileWarning")
def test_a_compiled_step_obeys_a_backward_hook_that_is_added_later():
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh())

    @minigrad.compile
    def slope(x):
        model.zero_grad()
        with minigrad.autocast("cpu", enabled=False):
            model(x).sum().backward()
        return model[0].bias.grad.clone()

    plain = [slope(minigrad.eye(3)) for _ in range(4)]
    model[1].register_full_backward_hook(lambda module, into, out_of: (into[0] * 2,))
    assert_same([slope(minigrad.eye(3)) / 2 for _ in range(4)], plain)

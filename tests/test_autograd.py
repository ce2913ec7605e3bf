"""The graph and the backward walk."""

import gc
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import GradcheckError, grad, gradcheck, gradgradcheck
from minigrad.core.graph import Node
from tests.oracle import check

X = "x = torch.tensor([0.5, -1.5, 2.0], requires_grad=True); "


@pytest.mark.parametrize(
    "code",
    [
        "h = x * 3; y = (h * h).sum(); y.backward(retain_graph=True); a = x.grad.clone(); y.backward(); a, x.grad",
        "y = (x + 1).sum(); y.backward(); y.backward(); x.grad",  # nothing was saved, so nothing was freed
        "(x * x).backward(torch.tensor([1.0, 0.0, 2.0])); x.grad",
        "x.backward(torch.ones(3, dtype=torch.float64)); x.grad",
        "(x**3).sum().backward(create_graph=True); g = x.grad; x.grad = None; g.sum().backward(); g, x.grad",
        "w = torch.ones(3, requires_grad=True); (x * w).sum().backward(inputs=[w]); x.grad, w.grad",
        "h = x * 2; h.sin().sum().backward(inputs=h); x.grad, h.grad",
        "torch.autograd.backward([x.sum(), x * x], [None, torch.ones(3)]); x.grad",
        "h = x.exp(); torch.autograd.grad((h * h).sum(), [h, x]), x.grad",
        "w = torch.ones(1, requires_grad=True); torch.autograd.grad(x.sum(), [x, w], allow_unused=True)",
        "h = x.exp(); torch.autograd.grad(h.sin().sum(), h); h.sum().backward(); x.grad",  # exp was not walked
        "h = x * 2; h.retain_grad(); (h * h).sum().backward(); h.grad, h.retains_grad, h.is_leaf, x.is_leaf",
        "h = x * 2; h.retain_grad(); h.mul_(3); (h * h).sum().backward(); h.grad, x.grad",
        "h = x * 2; h.register_hook(lambda g: g * 10); h.retain_grad(); h.sum().backward(); h.grad, x.grad",
        "seen = []; x.register_hook(seen.append); (x * x + x).sum().backward(); seen",
        "x.register_hook(lambda g: -g).remove(); x.sum().backward(); x.grad",
        "(x * x.detach()).sum().backward(); x.grad",
        "y = (x * x).sum(); x.register_hook(lambda g: g * 3); x.requires_grad_(False).requires_grad_(); y.backward(); x.grad",
        "h = x * 1; v = h[:2]; h.mul_(3); t = x * 2; t[1:] = v; t.sum().backward(); x.grad",
        "h = x * 1; v = h[:2]; h.mul_(3); t = (x[:2] * 2).copy_(v); t.sum().backward(); x.grad",
        "h = x * 1; v = h[:2]; v.mul_(3); torch.autograd.grad((v * v).sum(), [h, x])",
        "h = x * 1; v = h[:2]; h.unsqueeze_(0); u = h[0]; v.mul_(3); (u * u + h).sum().backward(); x.grad",
        "h = x * 1; v = h[:2]; h.unsqueeze_(0); h[0].mul_(3); (v * v).sum().backward(); x.grad",
        "h = x * 2; v = h[:2]; h.detach_(); v.sum().backward(); x.grad",
        "(s,) = torch.autograd.grad(x.relu().sum(), x, create_graph=True); torch.autograd.grad(s.sum(), x)",
        "(s,) = torch.autograd.grad(F.leaky_relu(x).sum(), x, create_graph=True); torch.autograd.grad(s.sum(), x)",
        "repr(torch.autograd.grad((x**3).sum(), x, create_graph=True))",
        "y = (x * x).sum(); x.requires_grad_(False); y.backward(); x.grad",
        "x.data -= 1; x.data = x.data * 2; (x * x).sum().backward(); x.grad, x.is_leaf",
        "y = (x * x).sum(); x.data.mul_(2); y.backward(); x.grad",
        "v = torch.arange(4.0).view(2, 2).requires_grad_(); (v * v).sum().backward(); v.grad, v.is_leaf",
        "(x.double() * 2).sum().backward(); x.grad",
        "(x.relu().sqrt()).sum().backward(); x.grad",  # an infinite slope behind a dead unit is not NaN
        "torch.where(x > 0, x.log(), 0).sum().backward(); x.grad",
        "torch.where(x > 0, x.sqrt(), 0).sum().backward(); x.grad",  # NaN leaks from the branch that was not chosen
        "y = torch.tensor(2.0, requires_grad=True); [(y * y).relu().sum().backward() for _ in 'ab']; y.grad",
        "y = (x * 2).sum(); y.grad_fn.name(), y.grad_fn.next_functions[0][0].next_functions[0][0].variable is x",
    ],
)
def test_agrees_with_pytorch(code):
    check(X + code)


def test_gradients_share_memory_with_nothing():
    a, b = minigrad.ones(2, requires_grad=True), minigrad.ones(2, requires_grad=True)
    upstream, kept = minigrad.ones(2), []
    h = a + b
    h.register_hook(kept.append)
    (h + 0).backward(upstream)
    ((a + b) * 2).sum().backward()
    assert a.grad.tolist() == b.grad.tolist() == [3, 3]
    assert upstream.tolist() == kept[0].tolist() == [1, 1]


def test_derivatives_of_any_order():
    x = minigrad.tensor(0.7, dtype=minigrad.float64, requires_grad=True)
    y = (2 * x).sin()
    for order in range(1, 7):
        (y,) = grad(y, x, create_graph=True)
        assert y.item() == pytest.approx(2**order * np.sin(1.4 + order * np.pi / 2), rel=1e-12)


def test_each_node_of_a_ladder_of_diamonds_runs_once(monkeypatch):
    visits = []
    monkeypatch.setattr(Node, "backward", lambda *args, real=Node.backward: visits.append(1) or real(*args))
    y = x = minigrad.tensor(1.0, dtype=minigrad.float64, requires_grad=True)
    for _ in range(60):
        y = 0.25 * y + y
    y.backward()
    assert (len(visits), x.grad.item()) == (120, pytest.approx(1.25**60))


@pytest.mark.parametrize(("length", "differentiate"), [(1_000_000, True), (200_000, False)])
def test_a_long_chain_differentiates_and_frees(length, differentiate):
    y = x = minigrad.zeros((), requires_grad=True)
    for _ in range(length):
        y = y + x if differentiate else y.sin()
    if differentiate:
        y.backward()
        assert x.grad.item() == length + 1
    del y
    assert sum(type(each) is Node for each in gc.get_objects()) < 1000


class KeepsItsOutput(minigrad.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0]


@pytest.mark.parametrize("run_backward", [False, True])
def test_nothing_needs_the_cycle_collector(run_backward):
    def program():
        model = nn.Sequential(nn.Linear(3, 3), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(3, 2))
        optimizer = minigrad.optim.Adam(model.parameters())
        h = KeepsItsOutput.apply(model(minigrad.ones(4, 3))) * 2
        h[0].mul_(h[1].clone())
        h.retain_grad()
        loss = nn.functional.cross_entropy(h, minigrad.zeros(4).long())
        if run_backward:
            loss.backward()
            optimizer.step()
        return [weakref.ref(each) for each in (h, loss, model, model[0].weight)]

    program()
    gc.collect()
    gc.disable()
    try:
        assert [each() for each in program()] == [None] * 4
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_only_what_the_rules_need_is_kept_alive():
    x = minigrad.ones(3, requires_grad=True)
    h = x * 2
    y = h.tanh()
    before, after = weakref.ref(h._array), weakref.ref(y._array)
    loss = y.sum()
    del h, y
    assert before() is None and after() is not None
    loss.backward()
    assert after() is None


def test_memory_is_flat_over_training():
    model = nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 2))
    optimizer, sizes = minigrad.optim.Adam(model.parameters()), []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(500):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(minigrad.rand(8, 3)), minigrad.randint(2, (8,))).backward()
            optimizer.step()
        gc.collect()  # empties the interpreter's own free lists
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 4000  # one pointer a step


@pytest.mark.parametrize(
    "switch", [minigrad.no_grad, minigrad.inference_mode, lambda: minigrad.set_grad_enabled(False)]
)
def test_grad_mode_belongs_to_one_thread_and_is_restored(switch):
    x, elsewhere = minigrad.ones(1, requires_grad=True), []
    with pytest.raises(KeyError), switch():
        thread = threading.Thread(target=lambda: elsewhere.append(x.exp().requires_grad))
        thread.start()
        thread.join()
        assert not x.exp().requires_grad
        raise KeyError
    assert elsewhere == [True] and x.exp().requires_grad


def test_grad_modes_nest_and_decorate():
    def program(torch):
        x, seen = torch.ones(1, requires_grad=True), []

        def note():
            seen.append((x * 2).requires_grad)

        def steps():
            note()
            yield
            note()

        for decorator in (torch.no_grad, torch.no_grad(), torch.inference_mode(), torch.inference_mode(False)):
            decorator(note)()
        torch.set_grad_enabled(False)(note)()
        for _ in torch.no_grad()(steps)():
            note()
        for outer in (torch.no_grad, torch.inference_mode):
            with outer(), torch.enable_grad():
                note()
        torch.set_grad_enabled(False)
        note()
        torch.set_grad_enabled(True)
        return seen

    check(program)


def test_numpy_error_settings_neither_leak_nor_apply():
    with np.errstate(all="raise"):
        x = minigrad.tensor([0.0, -1.0], requires_grad=True)
        x.log().sum().backward()
        assert x.grad.tolist() == [np.inf, -1] and np.geterr()["divide"] == "raise"


def test_custom_functions():
    def program(torch):
        class Polar(torch.autograd.Function):
            @staticmethod
            def forward(ctx, r, angle, scale):
                y = r * angle.sin() * scale
                ctx.save_for_backward(r, angle, y)
                ctx.scale = scale
                signs = r.sign()
                ctx.mark_non_differentiable(signs)
                return r * angle.cos() * scale, y, signs, "note"

            @staticmethod
            def backward(ctx, gx, gy, *others):
                r, angle, y = ctx.saved_tensors
                dr = (gx * angle.cos() + gy * angle.sin()) * ctx.scale
                return dr, -gx * y + gy * r * angle.cos() * ctx.scale, None

        class Reverse(torch.autograd.Function):
            @staticmethod
            def forward(x):
                return x.view_as(x)

            @staticmethod
            def setup_context(ctx, inputs, output):
                ctx.factor = -2

            @staticmethod
            def backward(ctx, g):
                return g * ctx.factor

        class Double(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.mark_dirty(x)
                return x.mul_(2)

            @staticmethod
            def backward(ctx, g):
                return 2 * g

        r, angle = torch.rand(3).double().requires_grad_(), torch.rand(2, 3).double().requires_grad_()
        x, y, signs, note = Polar.apply(Reverse.apply(r), angle, 2)
        h = x * 1
        Double.apply(h)
        first = torch.autograd.grad((h * y).sum(), (r, angle), create_graph=True)
        second = torch.autograd.grad(first[1].square().sum(), (r, angle), retain_graph=True)
        return first, second, torch.autograd.grad(y.sum(), angle), signs.requires_grad, note, y.grad_fn.name()

    check(program)


def test_once_differentiable_refuses_a_second_derivative():
    class Square(minigrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        @minigrad.autograd.function.once_differentiable
        def backward(ctx, g):
            return 2 * ctx.saved_tensors[0] * g

    x = minigrad.tensor(3.0, requires_grad=True)
    (slope,) = grad(Square.apply(x), x, create_graph=True)
    assert slope.item() == 6
    with pytest.raises(RuntimeError, match="once_differentiable"):
        slope.backward()


@pytest.mark.parametrize(
    "code",
    [
        "A.jacobian(f, (a, b))",
        "A.jacobian(lambda x: x.exp().sum(0), b, vectorize=True)",
        "A.jacobian(lambda x, y: x * 2, (a, b))",
        "A.hessian(s, (a, b))",
        "A.hessian(lambda x: x.sum(), a)",
        "A.vjp(f, (a, b), (torch.rand(2, 3), torch.rand(())))",
        "A.vjp(s, (a, b))",
        "A.jvp(f, (a, b), (a.cos(), b.sin()))",
        "A.hvp(s, (a, b), (a.cos(), b.sin()))",
        "A.vhp(s, (a, b), (a.cos(), b.sin()))",
        "a.requires_grad_(); A.jacobian(lambda x: x**3, a, create_graph=True).sum().backward(); a.grad",
        "a.requires_grad_(); A.jvp(lambda x: x**3, a, a * 2, create_graph=True)[1].sum().backward(); a.grad",
        "torch.no_grad()(A.hessian)(s, (a, b))",
    ],
)
def test_functional(code):
    setup = "A = torch.autograd.functional; a = torch.rand(3); b = torch.rand(2, 3); "
    check(setup + "f = lambda x, y: (x * y.exp(), x.prod()); s = lambda x, y: (x * x * y.sin()).sum(); " + code)


@pytest.mark.parametrize("fast_mode", [False, True])
def test_gradcheck_tells_right_from_wrong(fast_mode):
    class OnlyFirstOrderIsRight(KeepsItsOutput):
        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0].detach()

    x = minigrad.linspace(-1, 1, 4, dtype=minigrad.float64, requires_grad=True)
    before = x.tolist()
    assert gradcheck(OnlyFirstOrderIsRight.apply, x, fast_mode=fast_mode)
    assert gradgradcheck(KeepsItsOutput.apply, x, fast_mode=fast_mode)
    assert not gradgradcheck(OnlyFirstOrderIsRight.apply, x, fast_mode=fast_mode, raise_exception=False)
    with pytest.raises(GradcheckError):
        gradcheck(lambda x: x * x.detach(), x, fast_mode=fast_mode)
    assert x.tolist() == before and x.grad is None


def test_threads_lose_no_gradient():
    w = minigrad.zeros(20_000, requires_grad=True)
    threads = [threading.Thread(target=lambda: [w.sum().backward() for _ in range(300)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert w.grad.unique().tolist() == [1200]


def test_new_data_over_the_same_memory_keeps_its_history():
    x = minigrad.ones(2, requires_grad=True)
    y = (x * x).sum()
    x.data = x.data.view(2)
    x.detach().add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def function(torch, forward, backward):
    return type(
        "Own", (torch.autograd.Function,), {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    ).apply


@pytest.mark.parametrize("as_attribute", [False, True])
def test_a_kept_output_is_the_output_in_second_derivatives(as_attribute):
    def program(torch):
        def forward(ctx, x):
            y = x.exp()
            setattr(ctx, "y", y) if as_attribute else ctx.save_for_backward(y)  # noqa: B010
            return y

        x = torch.tensor([0.5, 1.0], requires_grad=True)
        y = function(torch, forward, lambda ctx, g: g * (ctx.y if as_attribute else ctx.saved_tensors[0]))(x)
        (slope,) = torch.autograd.grad((y * y).sum(), x, create_graph=True)
        return torch.autograd.grad(slope.sum(), [x, y])

    check(program)


def test_mark_dirty_spoils_what_was_saved():
    def forward(ctx, x):
        x.numpy()[:] *= 2
        ctx.mark_dirty(x)
        return x

    h = minigrad.ones(2, requires_grad=True) * 1
    y = h.sin().sum()
    function(minigrad, forward, lambda ctx, g: 2 * g)(h)
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def test_a_backward_may_use_one_buffer_again():
    buffer = minigrad.zeros(2)
    double = function(minigrad, lambda ctx, x: x * 2, lambda ctx, g: buffer.copy_(2 * g))
    a, b = minigrad.ones(2, requires_grad=True), minigrad.ones(2, requires_grad=True)
    (double(a) + 3 * double(b)).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([2, 2], [6, 6])


def test_a_function_under_no_grad_gives_a_constant():
    with minigrad.no_grad():
        y = function(minigrad, lambda ctx, x: x, lambda ctx, g: g)(minigrad.ones(1, requires_grad=True))
    assert not y.requires_grad


@pytest.mark.parametrize("code", ["x.sum()", "x.mean(1).sum()", "x.view(-1).sum(0)", "(x + x.T).sum()"])
def test_a_gradient_has_memory_of_its_own_that_can_be_edited(code):
    check(f"x = torch.ones(1, 1, requires_grad=True); {code}.backward(); {code}.backward(); x.grad.mul_(2)")


def test_a_gradient_is_not_the_callers_memory():
    x, y, upstream = minigrad.ones(4, requires_grad=True), minigrad.ones(4, requires_grad=True), minigrad.ones(2, 2)
    (x + y).view(2, 2).backward(upstream)
    x.grad.zero_(), upstream.fill_(5)
    assert (x.grad.tolist(), y.grad.tolist()) == ([0] * 4, [1] * 4)

"""Weighted draws and `distributions`: PyTorch's samples from the same seed, and its values and gradients."""

import pytest

import minigrad
from tests.oracle import assert_same, check, names, on_both, run
from tests.test_random import AND_NEXT, SEEDS

DRAWS = [
    *[
        f"torch.multinomial({weights}, {count}, {replacement})"
        for weights in ("torch.rand(9)", "torch.rand(4, 9).double()", "torch.rand(9, 4).T", "torch.rand(1, 9).expand(5, 9)")
        for count in (1, 6)
        for replacement in (False, True)
    ],
    "(torch.rand(3, 40) > 0.5).float().multinomial(200, True)", "torch.rand(9).half().multinomial(30, True)",
    "torch.rand(9).half().multinomial(1)", "torch.rand(50000).multinomial(2000, True)", "torch.ones(1).multinomial(3, True)",
    "torch.rand(0, 3).multinomial(2)", "torch.rand(9).multinomial(4, generator=torch.Generator())",
    "torch.empty(20).exponential_()", "torch.empty(3, 5).double().T.exponential_(2.5)", "torch.empty(20).half().exponential_(3)",
    "torch.bernoulli(torch.rand(5, 6).T)", "torch.bernoulli(torch.rand(30).half())", "torch.bernoulli(torch.ones(5, 6).T, 0.3)",
    "torch.ones(30).long().bernoulli(p=0.7)", "torch.empty(5, 6).bool().bernoulli_(torch.rand(6))",
    "torch.empty(5, 6).T.bernoulli_(torch.rand(6, 5).double())", "torch.normal(torch.rand(4, 1), torch.rand(5))",
    "torch.normal(mean=torch.rand(4, 5).T)", "torch.normal(mean=2, std=torch.rand(4, 5).double().T)",
    "torch.normal(mean=1, std=2, size=(3,), dtype=torch.float64)", "torch.normal(torch.rand(3), 0)",
]  # fmt: skip


@pytest.mark.parametrize("code", DRAWS)
def test_draws(code):
    for seed in SEEDS:
        check(f"torch.manual_seed({seed}); {code}{AND_NEXT}")


@pytest.mark.parametrize("draw", ["torch.normal(x, x)", "torch.normal(x, 1)", "torch.normal(0, x)", "x.bernoulli()"])
def test_a_draw_passes_no_gradient_back(draw):
    check(f"x = torch.rand(4, requires_grad=True); y = {draw}; y.sum().backward(); y, x.grad, y.grad_fn.name()")


DISTRIBUTIONS = [
    "Normal(a, b)", "Normal(a[0], 2)", "Normal(a.T, b.T[:1])", "Uniform(-b, b + a * a)", "Bernoulli(b)", "Bernoulli(logits=a)",
    "Categorical(b)", "Categorical(b[0])", "Categorical(logits=a.view(2, 2, 5))", "Categorical(logits=a.masked_fill(a < -1, -torch.inf))",
    "Categorical(b * (b > 0.3))", "Independent(Normal(a, b), 1)", "Independent(Bernoulli(b), 2)", "Independent(Categorical(b), 0)",
    "Normal(a, b).expand((2, 4, 5))", "Categorical(b).expand((3, 4))", "Independent(Uniform(-b, 1), 1).expand((2, 4))",
]  # fmt: skip


def exercise(torch, code, dtype="float64", device="cpu"):
    def made():
        a, b = (make(4, 5, dtype=getattr(torch, dtype), device=device) for make in (torch.randn, torch.rand))
        given = a.requires_grad_(), b.requires_grad_()
        return run(torch, code, **vars(torch.distributions), a=a, b=b), given

    (p, parameters), (q, _) = made(), made()
    samples = [p.sample(), p.sample((3,)), p.sample(torch.Size([2, 1]))]
    terms = [*map(p.log_prob, samples), p.entropy(), torch.distributions.kl_divergence(p, q)]
    terms += [p.rsample((2,))] if p.has_rsample else []
    terms += [p.cdf(samples[0])] if type(p).__name__ in ("Normal", "Uniform") else []
    grads = [
        torch.autograd.grad(y, parameters, torch.rand_like(y.contiguous()), True, materialize_grads=True)
        for y in terms
        if y.requires_grad and y.isfinite().all()
    ]
    shapes = [tuple(p.batch_shape), tuple(p.event_shape), [x.requires_grad for x in (*samples, *terms)]]
    return samples, terms, grads, shapes, p.mean, p.mode, p.variance, p.stddev, p.perplexity(), repr(p)


@pytest.mark.parametrize("code", DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_distributions(code, dtype):
    ours, theirs = on_both(exercise, code, dtype)
    assert_same(ours, theirs) if dtype == "float64" else assert_same(ours[:2], theirs[:2])


@pytest.mark.parametrize("code", DISTRIBUTIONS)
def test_distributions_on_the_gpu(cuda, code):  # noqa: F811
    assert_same(*[minigrad.manual_seed(0) and exercise(minigrad, code, device=device) for device in ("cuda", "cpu")])


@pytest.mark.parametrize(
    "code",
    [
        "repr(D.Normal(0, 1)), D.Normal(0, 1).sample(), D.Bernoulli(0.3).sample((9,)), D.Uniform(1, 2).sample()",
        "D.kl_divergence(D.Uniform(torch.zeros(2), 2), D.Normal(1, 3)), D.kl_divergence(D.Normal(1, 3), D.Uniform(torch.zeros(2), 2))",
        "D.kl_divergence(D.Bernoulli(torch.tensor([0.0, 1, 0.5] * 3)), D.Bernoulli(torch.tensor([0.0, 1, 0.2]).repeat_interleave(3)))",
        "D.Uniform(0, 1, validate_args=False).log_prob(torch.tensor([-1.0, 0, 1])), D.Normal(0, -1, False).scale",
        "D.Categorical(torch.tensor([1, 3])).log_prob(torch.tensor([[1.0], [0.0]]))",
    ],
)
def test_particular_cases(code):
    check("D = torch.distributions; " + code)


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("Normal(0, 0)", ValueError, r"scale.*GreaterThan\(lower_bound=0.0\)"),
        ("Normal(torch.nan, 1)", ValueError, "loc.*diverged"),
        ("Normal([0], 1)", ValueError, "Tensor or a number"),
        ("Normal(0, 1).log_prob(1)", ValueError, "must be a Tensor"),
        ("Normal(torch.zeros(2), 1).log_prob(torch.zeros(3))", ValueError, r"\(3,\).*\(2,\)"),
        ("Uniform(1, 1)", ValueError, "low"),
        ("Uniform(0, 1).log_prob(torch.tensor(2.0))", ValueError, "Interval"),
        ("Bernoulli(1.5)", ValueError, "probs"),
        ("Bernoulli(0.5).log_prob(torch.tensor(0.5))", ValueError, "Boolean"),
        ("Bernoulli(0.5).rsample()", NotImplementedError, "log_prob"),
        ("Categorical()", ValueError, "either"),
        ("Categorical(torch.tensor([-1.0, 2]))", ValueError, "Simplex"),
        ("Categorical(torch.ones(2)).log_prob(torch.tensor(2))", ValueError, "IntegerInterval"),
        ("Categorical(torch.ones(2)).log_prob(torch.tensor(0.5))", ValueError, "IntegerInterval"),
        ("Independent(Normal(0, 1), 1)", ValueError, "batch_shape"),
        ("kl_divergence(Bernoulli(0.5), Normal(0, 1))", NotImplementedError, "register_kl"),
        ("torch.tensor([-1.0, 2]).multinomial(1)", RuntimeError, "softmax"),
        ("torch.zeros(2, 2).multinomial(2, True)", RuntimeError, "are 0"),
        ("torch.ones(2).multinomial(3)", RuntimeError, "replacement=True"),
        ("torch.ones(1, 1, 2).multinomial(1)", RuntimeError, r"\(1, 1, 2\)"),
        ("torch.ones(2).exponential_(0)", RuntimeError, "lambda"),
        ("torch.bernoulli(torch.tensor([2.0]))", RuntimeError, "between 0 and 1"),
    ],
)
def test_what_pytorch_refuses(code, error, message):
    def refusal(engine):
        with pytest.raises(error, match=message if engine is minigrad else None):
            run(engine, code, **vars(engine.distributions))

    on_both(refusal)


@pytest.mark.parametrize(
    "body",
    [
        "p = torch.distributions.Categorical(logits=x); a = p.sample(); return a, p.log_prob(a), p.entropy()",
        "p = torch.distributions.Normal(x, x.exp()); z = p.rsample(); return z, p.log_prob(z), torch.normal(x, x.exp())",
        "return x.exp().multinomial(7, True), x.exp().multinomial(2), x.sigmoid().bernoulli()",
    ],
)
def test_sampling_replays_and_is_still_checked(body):
    scope = names(minigrad) | {"__name__": "program"}
    exec(f"def act(x): {body}", scope)
    compiled = minigrad.compile(scope["act"], fullgraph=True)
    results = [
        minigrad.manual_seed(0) and [f(minigrad.randn(3, 4)) for _ in range(6)] for f in (compiled, scope["act"])
    ]
    assert_same(*results)
    assert compiled.runs == 4
    with pytest.raises((ValueError, RuntimeError), match="diverged"):
        compiled(minigrad.full((3, 4), minigrad.nan))

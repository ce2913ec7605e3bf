"""After the same seed, the same numbers as PyTorch on the CPU."""

import numpy as np
import pytest
import torch

import minigrad
from tests.oracle import assert_same, check, run

SEEDS = [0, 42, 2**40 + 7, -3]
AND_NEXT = ", torch.randint(1000, (3,))"  # shows that the stream has moved on by the same amount


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "code",
    [
        "torch.rand(700)", "torch.rand(3, 5, dtype=torch.float64)", "torch.rand(900, dtype=torch.half)", "torch.rand(())",
        "torch.empty(3, 5).T.uniform_()", "torch.rand_like(torch.empty(3, 5).T)", "torch.randint(7, (40,))",
        "torch.randint(-5, 2**30, (9,))", "torch.randint(2**50, size=(9,))", "torch.randint(low=1, high=4, size=(3,))",
        "torch.randint_like(torch.ones(4), 9)", "torch.empty(5).long().random_()", "torch.empty(5).int().random_()",
        "torch.empty(5).random_()", "torch.empty(5).random_(2)", "torch.randperm(0)", "torch.randperm(1)",
        "torch.randperm(1000)", "F.dropout(torch.ones(7, 9), 0.3)", "F.dropout(torch.ones(7, 9).T)",
        "F.dropout(torch.ones(50).double(), 0.1)", "torch.empty(30).bernoulli_(0.2)", "torch.rand(30).bernoulli()",
        "torch.rand(30).double().bernoulli()", "torch.rand(3, generator=torch.Generator())",
    ],
)  # fmt: skip
def test_exactly_the_same(code, seed):
    ours, theirs = (run(engine, f"torch.manual_seed({seed}); {code}{AND_NEXT}") for engine in (minigrad, torch))
    assert_same(ours, theirs)
    np.testing.assert_array_equal(ours[0].numpy(), theirs[0].numpy())


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("size", [0, 1, 3, 15, 16, 17, 32, 1001])
def test_normal(size, dtype):
    check(f"[torch.randn({size}, dtype=torch.{dtype}) for _ in range(3)]" + AND_NEXT)


@pytest.mark.parametrize(
    "code",
    [
        "torch.empty(5, 8).T.normal_(1, 2)", "torch.normal(2, 0.5, (20,))", "torch.normal(torch.arange(20.0), 2)",
        "torch.normal(1.0, torch.rand(5))", "torch.randn_like(torch.ones(4, 5))", "torch.randn_like(torch.ones(4, 5).T)",
        "torch.empty(99).uniform_(-3, 2)", "nn.Linear(30, 7).state_dict()", "nn.Linear(3, 7, dtype=torch.float64).weight",
        *[
            f"nn.init.{name}_(torch.empty(6, 9){arguments})"
            for name, arguments in (
                ("xavier_uniform", ", 2"), ("xavier_normal", ""), ("kaiming_uniform", ", nonlinearity='relu'"),
                ("kaiming_normal", ", 0.2, 'fan_out'"), ("normal", ", 0, 0.1"), ("uniform", ", -1"), ("orthogonal", ""),
                ("trunc_normal", ""), ("trunc_normal", ", 0, 1, 1, 2"), ("constant", ", 3"), ("eye", ""), ("ones", ""),
            )
        ],
    ],
)  # fmt: skip
def test_the_same_to_rounding(code):
    check(code + AND_NEXT)


def test_state_can_be_saved_and_restored():
    minigrad.manual_seed(5)
    minigrad.randn(1)  # leaves the second value of a pair waiting
    state, expected = minigrad.get_rng_state(), minigrad.randn(4).tolist()
    minigrad.manual_seed(6)
    minigrad.set_rng_state(state)
    assert minigrad.randn(4).tolist() == expected and minigrad.initial_seed() == 5


def test_numpys_own_generator_is_left_alone():
    np.random.seed(1)
    minigrad.manual_seed(2), minigrad.rand(3)
    assert np.random.rand() == np.random.RandomState(1).rand()


@pytest.mark.parametrize(
    "x", ["torch.ones(1, 4).expand(3, 4)", "torch.ones(5, 1, 4).expand(5, 3, 4)", "torch.ones(4, 5).T.expand(3, 5, 4)"]
)
def test_dropout_of_an_expanded_tensor(x):
    check(f"F.dropout({x})")

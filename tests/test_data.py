"""Data sets, samplers and loaders give PyTorch's batches, in PyTorch's order."""

import collections
import os

import numpy as np
import pytest

import minigrad
from minigrad.utils import data
from tests.oracle import check

SETUP = "d = data.TensorDataset(torch.rand(11, 2), torch.arange(11)); g = torch.Generator().manual_seed(3); "
Pair = collections.namedtuple("Pair", "a b")


@pytest.mark.parametrize(
    "arguments",
    [
        "d", "d, 4", "d, 4, shuffle=True", "d, 4, shuffle=True, drop_last=True", "d, 11, True, generator=g", "d, None",
        "d, 4, True, generator=g", "d, 4, collate_fn=len", "d, batch_sampler=[[3, 1], [-1]]", "d + d, 8, True",
        "d, 3, sampler=data.SubsetRandomSampler([1, 5, 7, 9])", "d, 9, sampler=data.RandomSampler(d, True, 40)",
        "d, 9, sampler=data.RandomSampler(d, num_samples=25, generator=g)", "d, 2, sampler=torch.tensor([4, 2, 0])",
        "d, 5, sampler=data.WeightedRandomSampler(torch.rand(11), 20)",
        "d, 5, sampler=data.WeightedRandomSampler(torch.rand(11), 7, replacement=False)",
        "data.random_split(d, [7, 4])[1], 3, True", "data.random_split(d, [0.5, 0.3, 0.2], g)[0], 3",
        "data.Subset(data.Subset(d, range(2, 9)), torch.tensor([3, 0])), 2", "torch.rand(5, 2), 2, True",
        "np.arange(10.0).reshape(5, 2), 2", "[(torch.rand(2), i) for i in range(5)], 2, True",
        "[(np.float32(1), np.int64(2), 0.5, 3, True, 'a', np.ones(2, 'f'))] * 3, 2", "[{'x': [1, 2.0], 'y': {'z': 3}}] * 3, 2",
        "[(np.ones(2), 1)] * 2, None", "d, 4, True, num_workers=2", "list(d), 4, True, num_workers=2",
        "list(d), 4, True, num_workers=1, persistent_workers=True, prefetch_factor=1",
    ],
)  # fmt: skip
def test_two_epochs(arguments):
    check(
        SETUP
        + f"loader = data.DataLoader({arguments}); len(loader), list(loader), next(iter(loader)), list(loader), torch.rand(1), torch.rand(1, generator=g)"
    )


@pytest.mark.parametrize("workers", [0, 2])
def test_users_data_sets(workers):
    def program(torch):
        data = torch.utils.data

        class Noisy(data.TensorDataset):
            def __getitem__(self, index):
                return Pair(super().__getitem__(index)[0] + torch.rand(()), index)

        class Count(data.IterableDataset):
            def __iter__(self):
                info = data.get_worker_info()
                return iter(range(5) if info is None else range(info.id * 10, info.id * 13 + 2))

        noisy = data.Subset(Noisy(torch.arange(9.0)), range(7))
        return [
            [
                list(batch) if isinstance(batch, tuple) else batch
                for batch in data.DataLoader(each, 2, num_workers=workers, collate_fn=collate)
            ]
            for each, collate in (
                (noisy, lambda samples: data.default_collate([tuple(s) for s in samples])),
                (Count(), None),
            )
        ]

    check(program)


def test_named_tuples_stay_named():
    assert data.default_collate([Pair(1, 2), Pair(3, 4)]).b.tolist() == [2, 4]


def test_workers_are_other_processes_and_their_errors_come_back():
    class Ids(data.Dataset):
        def __len__(self):
            return 5

        def __getitem__(self, index):
            return ([os.getpid()] * 4)[index]

    batches = iter(data.DataLoader(Ids(), 2, num_workers=2))
    assert len({os.getpid(), next(batches)[0].item(), next(batches)[0].item()}) == 3
    with pytest.raises(IndexError):
        next(batches)


def test_array_backed_batches_are_gathered_whole_and_are_copies(monkeypatch):
    x = minigrad.zeros(6, 2)
    loader = data.DataLoader(data.random_split(data.TensorDataset(x), [4, 2])[0], 2, shuffle=True)
    monkeypatch.setattr(data.DataLoader, "_fetch", None)
    assert [batch.add_(1).shape for (batch,) in loader] == [(2, 2)] * 2
    assert not x.any()


def test_gradients_flow_through_a_loader():
    x = minigrad.ones(3, requires_grad=True)
    for (batch,) in data.DataLoader(data.TensorDataset(x), 2):
        (batch * 2).sum().backward()
    np.testing.assert_array_equal(x.grad.numpy(), 2)


def test_with_workers_the_shuffle_is_drawn_at_once():
    check(SETUP + "batches = iter(data.DataLoader(d, 4, shuffle=True, num_workers=1)); torch.rand(1), list(batches)")


def test_workers_seed_numpy_as_pytorch_does():
    check("list(data.DataLoader(range(4), num_workers=2, collate_fn=lambda _: np.random.randint(10**6)))")


def test_a_subset_passes_on_getitems():
    check(
        "Own = type('Own', (), {'__getitem__': lambda _, i: i, '__getitems__': lambda _, all: [-i for i in all]}); list(data.DataLoader(data.Subset(Own(), [3, 4]), 2))"
    )


def test_a_patched_getitem_is_obeyed(monkeypatch):
    data = minigrad.utils.data
    monkeypatch.setattr(data.TensorDataset, "__getitem__", lambda self, i: 7)
    assert next(iter(data.DataLoader(data.TensorDataset(minigrad.zeros(2)), 2))).tolist() == [7, 7]

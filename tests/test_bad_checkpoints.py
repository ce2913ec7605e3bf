"""Damaged, foreign and hostile files get one kind of error, quickly and in little memory."""

import io
import pickle
import pickletools
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import minigrad
from minigrad.serialization import CheckpointError
from tests.oracle import assert_same
from tests.test_checkpoints import saved

VALUES = {"w": torch.arange(6.0).reshape(2, 3).t(), "p": torch.nn.Parameter(torch.ones(2)), "n": [1, {2}, b"x"]}
GOOD = saved(VALUES, torch).getvalue()
with zipfile.ZipFile(io.BytesIO(GOOD)) as good:
    RECORDS = {name.removeprefix("archive/"): good.read(name) for name in good.namelist()}


def zipped(records, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, data in records.items():
            archive.writestr(f"archive/{name}", data)
    return file.getvalue()


def with_pickle(program):
    return zipped(RECORDS | {"data.pkl": b"\x80\x02" + program + b"."})


def spelt(value):
    return pickletools.optimize(pickle.dumps(value, 2))[2:-1]


def tensor_program(offset, shape, strides, size=6, key="0", cls=b"Float"):
    storage = b"(" + spelt("storage") + b"ctorch\n%sStorage\n" % cls + spelt(key) + spelt("cpu") + spelt(size) + b"tQ"
    return (
        b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"".join(map(spelt, (offset, shape, strides))) + b"\x89}tR"
    )


def outcome(data):
    """What loads, or the CheckpointError. Any other error fails the test."""
    tracemalloc.start()
    try:
        return minigrad.load(io.BytesIO(data))
    except CheckpointError as error:
        return error
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 10_000_000


def edited(data, edits):
    data = bytearray(data)
    for position, new in edits:
        data[position % len(data) : position % len(data) + len(new)] = new
    return bytes(data)


EDITS = st.lists(st.tuples(st.integers(0, 10**4), st.binary(min_size=1, max_size=4) | st.just(b"\xff" * 4)), max_size=3)


@given(st.integers(0, len(GOOD) - 1))
def test_a_truncated_file_is_refused(length):
    assert isinstance(outcome(GOOD[:length]), CheckpointError)


@given(EDITS)
def test_a_damaged_file_never_gives_other_values(edits):
    if not isinstance(found := outcome(edited(GOOD, edits)), CheckpointError):
        assert_same(found, VALUES)


@given(EDITS)
def test_any_pickle_under_a_right_checksum_loads_or_is_refused(edits):
    found = outcome(zipped(RECORDS | {"data.pkl": edited(RECORDS["data.pkl"], edits)}))
    assert edits or not isinstance(found, CheckpointError)


@given(EDITS, st.integers(0, 20))
def test_damaged_safetensors(edits, cut):
    data = pytest.importorskip("safetensors.numpy").save({"a": np.ones((2, 3), "f4"), "b": np.ones(2, bool)})
    found = outcome(edited(data, edits)[: len(data) - cut])
    if not isinstance(found, CheckpointError):
        assert sum(each.numel() * each.element_size() for each in found.values()) == 26 - cut


NUMBERS = st.integers(0, 3) | st.integers(-1, 7) | st.sampled_from([2**31, 2**61, 2**62, 2**63, 2**64 + 1])


@given(NUMBERS, st.lists(st.tuples(NUMBERS, NUMBERS), max_size=3))
def test_a_tensor_loads_only_if_it_lies_inside_its_storage(offset, axes):
    shape, strides = tuple(n for n, _ in axes), tuple(stride for _, stride in axes)
    found = outcome(with_pickle(tensor_program(offset, shape, strides)))
    last = offset + sum((n - 1) * stride for n, stride in axes)
    if isinstance(found, CheckpointError):
        numbers = (offset, *shape, *strides)
        assert min(numbers) < 0 or max(numbers) > 7 or (last > 5 and 0 not in shape)
    else:
        assert found.shape == shape
        assert 0 in shape or 0 <= found[(-1,) * len(shape)].item() == last <= 5  # the storage holds 0 to 5


def claiming(size):
    """A file whose directory gives its first record another size."""
    return edited(GOOD, [(GOOD.index(b"PK\x01\x02") + 20, struct.pack("<II", size, size))])


CASES = {
    "empty": (b"", "is empty"),
    "a page": (b"<!DOCTYPE html><html>", "begins with b'<!DOCTYPE"),
    "a plain pickle": (pickle.dumps([1]), "pickle.load"),
    "another zip": (zipped({"x.npy": b""}), "no data.pkl"),
    "TorchScript": (zipped(RECORDS | {"constants.pkl": b""}), "TorchScript"),
    "before 1.6": (saved(VALUES, torch, _use_new_zipfile_serialization=False).getvalue(), "before version 1.6"),
    "bfloat16": (saved(torch.ones(1).bfloat16(), torch).getvalue(), "a bfloat16 tensor"),
    "complex": (saved(torch.ones(1) * 1j, torch).getvalue(), "a complex tensor"),
    "float8": (saved(torch.ones(1).to(torch.float8_e5m2), torch).getvalue(), "a float8"),
    "sparse": (saved(torch.ones(1).to_sparse(), torch).getvalue(), "a sparse tensor"),
    "negated": (saved(torch.ones(1)._neg_view(), torch).getvalue(), "negated"),
    "a zip bomb": (zipped(RECORDS | {"data/0": bytes(20_000_000)}, zipfile.ZIP_DEFLATED), "compressed"),
    "a large record": (claiming(2**31), "claims"),
    "a large storage": (with_pickle(tensor_program(0, (2**40,), (1,), size=2**40)), "should have"),
    "a missing storage": (with_pickle(tensor_program(0, (), (), key="9")), "no record 'data/9'"),
    "two dtypes": (with_pickle(tensor_program(0, (), ()) + tensor_program(0, (), (), cls=b"Int")), "should have"),
    "a function": (with_pickle(b"cos\ngetpid\n)R"), "uses os.getpid"),
    "a function, by protocol 4": (with_pickle(spelt("os") + spelt("getpid") + b"\x93)R"), "uses os.getpid"),
    "a function, by protocol 0": (with_pickle(b"(ios\ngetpid\n"), "instruction"),
    "a large bytearray": (with_pickle(b"cbuiltins\nbytearray\n" + spelt((2**30,)) + b"R"), "calls bytearray"),
    "a large Tensor": (with_pickle(b"ctorch\nTensor\n" + spelt((2**28,)) + b"R"), "calls Tensor"),
    "a large new Tensor": (with_pickle(b"ctorch\nTensor\n" + spelt((2**28,)) + b"\x81"), "makes Tensor"),
    "long bytes": (with_pickle(b"\x8e" + struct.pack("<Q", 2**40)), "corrupt"),
    "a codec": (with_pickle(b"c_codecs\nencode\n" + spelt(("x", "punycode")) + b"R"), "codec"),
    "an edit of a dtype": (with_pickle(b"ctorch\nfloat32\n" + spelt({"itemsize": 1}) + b"b"), "edits dtype|edits _Narrow"),
    "an edit of a tensor": (with_pickle(tensor_program(0, (6,), (1,)) + b"K\x00K\x01s"), "edits Tensor"),
    "a hidden method": (with_pickle(b"ccollections\nOrderedDict\n)R" + spelt({"items": 1}) + b"b"), "'items'"),
    "a key of 2**60 parts": (with_pickle(b"})" + b"q\x00h\x00\x86" * 60 + b"Ns"), "expands"),
    "a deep key": (with_pickle(b"})" + b"\x85" * 20_000 + b"Ns"), "RecursionError"),
    "many copies": (with_pickle(spelt(("x" * 10**5, "latin1")) + b"q\x00" + b"c_codecs\nencode\nh\x00R" * 999), "expands"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_the_error_says_what_is_wrong(case):
    data, message = CASES[case]
    with pytest.raises(CheckpointError, match=message):
        raise outcome(data)


def test_a_large_memo_number_costs_nothing():
    assert outcome(with_pickle(b"K\x05r\xff\xff\xff\x7f")) == 5


def test_the_other_byte_order():
    swapped = {key: np.frombuffer(RECORDS[key], "f4").byteswap().tobytes() for key in ("data/0", "data/1")}
    assert_same(outcome(zipped(RECORDS | swapped | {"byteorder": b"big"})), VALUES)

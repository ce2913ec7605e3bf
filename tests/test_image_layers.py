"""Convolution, pooling, resizing and normalisation, as layers and across their options. The table has the derivatives."""

import inspect
import re

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import minigrad
from minigrad import nn
from minigrad.backend import contraction
from tests.oracle import assert_same, check, on_both, run

NORMS_TAKE_BIAS = "bias" in inspect.signature(torch.nn.BatchNorm1d).parameters  # older PyTorch's do not, nor print it
LAYERS = {
    (3, 4, 6, 7): [
        "Conv2d(4, 2, 3)", "Conv2d(4, 6, (3, 2), 2, (1, 2), (1, 2), 2, False)", "Conv2d(4, 4, 2, padding='same', groups=4)",
        "Conv2d(4, 2, 3, padding=(1, 2), padding_mode='reflect')", "Conv2d(4, 2, [2, 4], 1, 'same', padding_mode='circular')",
        "Conv2d(4, 2, 3, 2, 1, padding_mode='replicate')", "Conv2d(4, 2, 1, padding='valid')", "ConvTranspose2d(4, 2, 3)",
        "ConvTranspose2d(4, 6, (3, 2), 2, 1, (1, 0), 2, False, 2)", "MaxPool2d(2)", "MaxPool2d((3, 2), 2, 1, 2, True, True)",
        "AvgPool2d(2)", "AvgPool2d(3, (2, 1), 1, True, False)", "AvgPool2d(2, divisor_override=1)", "AdaptiveAvgPool2d(1)",
        "AdaptiveAvgPool2d((None, 3))", "ZeroPad2d(1)", "ZeroPad2d((1, 0, -1, 2))", "ReflectionPad2d(2)", "ReplicationPad2d(1)",
        "Upsample(scale_factor=2)", "Upsample((4, 9), mode='bilinear', align_corners=True)", "Dropout2d(0.3)",
        "Upsample(None, (1.7, 0.6), 'bilinear', recompute_scale_factor=True)", "Unflatten(1, (2, -1))", "BatchNorm2d(4)",
        "BatchNorm2d(4, 1e-2, None)", "BatchNorm2d(4, affine=False, momentum=0.5)", "BatchNorm2d(4, bias=False)",
        "BatchNorm2d(4, track_running_stats=False)", "InstanceNorm2d(4)", "InstanceNorm2d(4, 1e-2, 0.3, True, True)",
        "GroupNorm(2, 4)", "GroupNorm(4, 4, 1e-2, False)", "GroupNorm(1, 4, bias=False)", "LayerNorm([6, 7], 1e-2)",
        "PReLU(4, 0.1)", "PReLU()", "ReLU6(True)", "Hardtanh(-0.5, 2.0)", "SELU(True)", "Mish()",
    ],
    (4, 4, 9): [
        "Conv1d(4, 2, 3)", "Conv1d(4, 6, 2, 2, 1, 3, 2, False, 'circular')", "Conv1d(4, 2, 4, padding='same')", "Conv2d(4, 2, 2)",
        "ConvTranspose1d(4, 2, 3, 2, 1, 1)", "ConvTranspose2d(4, 2, 2)", "MaxPool1d(2)", "MaxPool1d(3, 2, 1, 2, True, True)",
        "MaxPool2d(2)", "AvgPool1d(2)", "AvgPool1d(4, 3, 1, True, False)", "AdaptiveAvgPool1d(4)", "BatchNorm1d(4)",
        "InstanceNorm1d(4, affine=True)", "InstanceNorm2d(4, track_running_stats=True, momentum=None)", "LayerNorm(9)",
        "LayerNorm(9, elementwise_affine=False)", "LayerNorm(9, bias=False)", "RMSNorm(9)", "RMSNorm((4, 9), 0.1, False)",
        "Dropout2d(0.5, True)",
    ],
    (5, 4): ["BatchNorm1d(4)", "Conv1d(5, 2, 2)", "InstanceNorm1d(5)"],
}  # fmt: skip


@pytest.mark.parametrize(("layer", "shape"), [(layer, shape) for shape in LAYERS for layer in LAYERS[shape]], ids=str)
def test_layers(layer, shape):
    if re.match(r"(Batch|Group)Norm.*bias=", layer) and not NORMS_TAKE_BIAS:
        pytest.skip("this PyTorch has no such option")

    def program(torch):
        module = run(torch, f"nn.{layer}")
        text = repr(module) if NORMS_TAKE_BIAS or "Norm" not in layer else re.sub(r", bias=\w+", "", repr(module))
        found = [text, {name: value.clone() for name, value in module.state_dict().items()}]
        module.double()
        module.load_state_dict({name: (value * 64).round() / 64 for name, value in module.state_dict().items()})
        for is_training in (True, True, False):
            x = torch.rand(shape, dtype=torch.float64, requires_grad=True)
            result = module.train(is_training)(x * 4 - 1)
            y = result[0] if isinstance(result, tuple) else result
            y.backward(torch.rand(y.shape, dtype=y.dtype))
            found += [result, x.grad]
        return found, [each.grad for each in module.parameters()], dict(module.state_dict())

    check(program)


@pytest.mark.parametrize(
    "code",
    [
        "nn.HuberLoss('sum', 0.2)(x, t), nn.KLDivLoss(reduction='batchmean')(x, t), nn.CosineSimilarity(0)(x, t)",
        "nn.KLDivLoss(reduce=False, log_target=True)(x, t), F.cosine_similarity(x * 0, t), F.normalize(x * 0)",
        "m = nn.ConvTranspose1d(3, 2, 3, 3); m(x, [13]), m(x[None], (1, 2, 14))",
        "m = nn.BatchNorm1d(4); m(x); m.track_running_stats = False; m(t), m.eval()(t), dict(m.state_dict())",
        "m = nn.BatchNorm1d(4); m(x); m.weight.data += 1; m.reset_parameters(); dict(m.state_dict())",
        "m = nn.BatchNorm1d(4); m(x[:0]), m.running_var, m(x.half())",
        "m = nn.BatchNorm1d(4).eval(); y = m(x); m.train()(t); y.sum().backward(); m.bias.grad",
        "x.requires_grad_(); F.max_pool1d(F.instance_norm(x[None]).relu_(), 2).relu_().sum().backward(); x.grad > 0",
    ],
)
def test_uses(code):
    check(f"x, t = torch.rand(3, 4), torch.rand(3, 4); {code}")


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


WINDOWED = [
    "F.conv2d(x, torch.rand(4, 1, *size).double(), None, stride, padding, dilation, 2)",
    "F.conv_transpose2d(x, torch.rand(2, 3, *size).double(), None, stride, padding, extra, 1, dilation)",
    "F.max_pool2d(x.round(), size, stride, padding, dilation, flag, True)[1]",
    "F.max_pool2d(x, size, stride, padding, dilation, flag)",
    "F.avg_pool2d(x, size, stride, padding, flag, extra[0] > 0)",
    "F.adaptive_avg_pool2d(x, size)",
    "F.interpolate(x, (size[0] * 3, size[1]), mode='bilinear', align_corners=flag)",
    "F.interpolate(x.detach(), None, (size[0] / dilation[0], stride[1] * 0.7), 'nearest-exact' if flag else 'nearest')",
]


@pytest.mark.parametrize("code", WINDOWED)
@settings(max_examples=60)
@given(pairs(3, 9), pairs(1, 4), pairs(1, 3), pairs(0, 2), pairs(1, 3), pairs(0, 1), st.booleans())
def test_any_window(code, image, size, stride, padding, dilation, extra, flag):
    options = {"size": size, "stride": stride, "padding": padding, "dilation": dilation, "extra": extra, "flag": flag}
    if "max_pool" in code:  # a window that skips over the whole image has no index
        assume(all(gap <= length for gap, length in zip(dilation, image, strict=True)))

    def program(torch):
        x = torch.rand(2, 2, *image, dtype=torch.float64, requires_grad=True)
        try:
            y = run(torch, code, x=x, **options)
        except RuntimeError:
            return "refused"
        if not y.numel():
            return "refused"
        return y, y.requires_grad and torch.autograd.grad(y, x, torch.rand(y.shape, dtype=y.dtype))

    check(program)


def test_a_large_batch_goes_in_parts(monkeypatch):
    monkeypatch.setattr(contraction, "MOST_COPIED", 700)  # two images at a time
    check(
        "x, w = (torch.rand(shape).double().requires_grad_() for shape in [(5, 2, 6, 6), (3, 2, 3, 3)]); "
        "y = F.conv2d(x, w); y, torch.autograd.grad(y.sin().sum(), (x, w))"
    )


@pytest.mark.parametrize("layer", ["LayerNorm(50)", "BatchNorm2d(2)", "GroupNorm(1, 2)", "InstanceNorm2d(2)"])
def test_a_large_mean_does_not_cancel_the_variance(layer):
    x = minigrad.tensor(np.random.default_rng(0).integers(-99, 99, (30, 2, 40, 50)) / 64, dtype=minigrad.float32)
    module = run(minigrad, f"nn.{layer}")
    np.testing.assert_allclose(module(x + 8192).detach(), module(x).detach(), 0, 1e-5)


def network(momentum):
    minigrad.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4, momentum=momentum), nn.ReLU(True), nn.MaxPool2d(3, 2, 1),
        nn.Dropout2d(0.2), nn.Conv2d(4, 4, 2, groups=2), nn.AvgPool2d(2), nn.Upsample(scale_factor=2),
        nn.ConvTranspose2d(4, 3, 2, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LayerNorm(3),
    ).double()  # fmt: skip
    optimizer = minigrad.optim.SGD(model.parameters(), 0.01, 0.9)

    def step(x, labels):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss

    return model, step


@pytest.mark.parametrize("momentum", [0.1, None])
def test_a_compiled_step_keeps_the_running_statistics(momentum):
    pytest.importorskip("llvmlite")
    found = []
    for wrap in (lambda step: step, minigrad.compile):
        model, step = network(momentum)
        step = wrap(step)
        losses = [step(minigrad.randn(5, 2, 9, 9).double(), minigrad.randint(3, (5,))).detach() for _ in range(7)]
        found.append((losses, dict(model.state_dict())))
    assert_same(*found)
    assert step.runs >= 4 and "native code" not in str(step), str(step)
    assert model[1].num_batches_tracked == 7


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("nn.Conv2d(1, 2, 3)(x)", r"conv2d.*1 channels, but got 3.*in_channels"),
        ("nn.Conv2d(3, 2, 3)(x.flatten(1))", r"conv2d.*\[2, 48\].*unsqueeze"),
        ("nn.Conv2d(3, 2, 5)(x)", r"spans \(5, 5\).*\(4, 4\).*Add padding"),
        ("nn.Conv2d(3, 2, 3)(x.double())", "same dtype"),
        ("nn.Conv2d(3, 2, 3, groups=2)", "divisible by groups=2"),
        ("nn.Conv2d(3, 2, 3, 2, 'same')", "strided"),
        ("nn.Conv2d(3, 2, 3, padding='full')", "'full'"),
        ("nn.Conv2d(3, 2, 3, padding_mode='mirror')", "padding_mode.*'mirror'"),
        ("F.conv2d(x, x, stride=0)", "stride must be 1 or more"),
        ("F.conv2d(x, x, torch.ones(3))", r"bias of shape \(2,\)"),
        ("nn.ConvTranspose2d(3, 2, 3, output_padding=1)(x)", "smaller than either stride or dilation"),
        ("nn.ConvTranspose2d(3, 2, 2, 2)(x, (8, 10))", r"from \(8, 8\) to \(9, 9\)"),
        ("F.max_pool2d(x, 2, padding=2)", "at most half"),
        ("F.max_pool2d(x, 5)", "max_pool2d.*spans"),
        ("F.avg_pool2d(x, 2, divisor_override=0)", "divisor"),
        ("F.pad(x, (1, 2, 3))", "two amounts"),
        ("F.pad(x, (-3, -2))", "takes away more"),
        ("F.pad(x, (4, 0, 0, 0), 'reflect')", "at most 3"),
        ("F.pad(x, (1, 1), 'reflect')", "do not suit"),
        ("F.interpolate(x)", "either size or scale_factor"),
        ("F.interpolate(x, 2, mode='linear')", "'bilinear' two"),
        ("nn.BatchNorm1d(3)(x)", "BatchNorm1d: expected 2D or 3D"),
        ("nn.BatchNorm2d(4)(x)", r"shape \(4,\).*needs \(3,\)"),
        ("nn.BatchNorm1d(3)(x[:1, :, 0, 0])", r"more than 1 value.*eval\(\).*drop_last"),
        ("nn.LayerNorm(3)(x)", r"normalized_shape=\[3\].*\(2, 3, 4, 4\)"),
        ("nn.GroupNorm(2, 3)", "divisible"),
        ("nn.PReLU(2)(x)", "one for each channel"),
    ],
)
def test_mistakes_raise_what_pytorch_raises(code, message):
    def program(torch):
        with pytest.raises((RuntimeError, ValueError)) as caught:
            run(torch, code, x=torch.ones(2, 3, 4, 4))
        return caught

    ours, theirs = on_both(program)
    assert issubclass(ours.type, theirs.type) and ours.match(message)


def test_an_infinite_pixel_reaches_only_the_weights_that_saw_it():
    check(
        "x, w = torch.ones(32, 1, 28, 28).double(), torch.ones(4, 1, 3, 3).double().requires_grad_(); "
        "x[0, 0, 5, 0] = float('inf'); y = F.conv2d(x, w); y, torch.autograd.grad(y.sum(), w)"
    )

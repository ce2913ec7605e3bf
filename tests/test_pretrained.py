"""Weights that others trained, in a ResNet-18 written on `nn`, give PyTorch's outputs and input gradients."""

import numpy as np
import pytest
import torch

import minigrad

MODEL = "timm/resnet18.a1_in1k"


def resnet18(nn):
    class Block(nn.Module):
        def __init__(self, before, channels):
            super().__init__()
            stride = channels // before
            self.conv1, self.bn1 = nn.Conv2d(before, channels, 3, stride, 1, bias=False), nn.BatchNorm2d(channels)
            self.conv2, self.bn2 = nn.Conv2d(channels, channels, 3, 1, 1, bias=False), nn.BatchNorm2d(channels)
            self.relu = nn.ReLU(inplace=True)
            shortcut = [nn.Conv2d(before, channels, 1, stride, bias=False), nn.BatchNorm2d(channels)]
            self.downsample = nn.Sequential(*shortcut) if stride > 1 else nn.Identity()

        def forward(self, x):
            y = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
            y += self.downsample(x)
            return self.relu(y)

    layers = {
        "conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        "bn1": nn.BatchNorm2d(64),
        "relu": nn.ReLU(inplace=True),
        "maxpool": nn.MaxPool2d(3, 2, 1),
    }
    for stage, (before, channels) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        layers[f"layer{stage}"] = nn.Sequential(Block(before, channels), Block(channels, channels))
    layers |= {"pool": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(512, 1000)}
    model = nn.Sequential()
    for name, layer in layers.items():
        model.add_module(name, layer)
    return model


@pytest.fixture(scope="module")
def weights():
    hub, safetensors = pytest.importorskip("huggingface_hub"), pytest.importorskip("safetensors.numpy")
    try:
        path = hub.hf_hub_download(MODEL, "model.safetensors")
    except OSError as error:  # the hub's errors for a refusal, and for no connection and no cached copy
        pytest.skip(f"{MODEL} could not be fetched from Hugging Face: {error}")
    return safetensors.load_file(path)


def relative_error(ours, theirs):
    return abs(ours - theirs).max() / abs(theirs).max()


def output_and_gradient(engine, weights, dtype, before_relu=None):
    rng = np.random.default_rng(0)
    x, upstream = (engine.tensor(rng.standard_normal(shape).astype(dtype)) for shape in [(1, 3, 224, 224), (1, 1000)])
    model = resnet18(engine.nn).to(x.dtype).eval().requires_grad_(False)
    model.load_state_dict({name: engine.tensor(array) for name, array in weights.items()})
    for module in model.modules():
        if before_relu and isinstance(module, engine.nn.ReLU):
            module.register_forward_pre_hook(lambda _, inputs: before_relu(*inputs))
    scores = model(x.requires_grad_())
    scores.backward(upstream)
    return scores.detach().numpy(), x.grad.numpy()


def assert_close(dtype, ours, theirs):
    errors = list(map(relative_error, ours, theirs))
    print(f"{dtype}: relative error {errors[0]:.1e} in the outputs, {errors[1]:.1e} in the input gradient")
    assert all(error < 1e-4 for error in errors)


def test_resnet18_in_float64(weights):
    assert_close("float64", *[output_and_gradient(engine, weights, "float64") for engine in (minigrad, torch)])


def test_resnet18_in_float32(weights):
    """Of 2.5 million ReLUs and maxima, rounding often tips one the other way, which moves the gradient by percents.

    PyTorch in float32 differs so from PyTorch in float64 too. So for the gradient, PyTorch's values before each ReLU
    are checked against minigrad's, and then shifted onto them by a constant, which leaves its derivatives alone.
    """
    seen = []

    def shifted(x):
        values = seen.pop(0)
        assert relative_error(values, x.detach().numpy()) < 1e-4
        return x - x.detach() + torch.tensor(values)

    ours = output_and_gradient(minigrad, weights, "float32", lambda x: seen.append(x.detach().numpy().copy()))
    scores, _ = output_and_gradient(torch, weights, "float32")
    _, gradient = output_and_gradient(torch, weights, "float32", shifted)
    assert_close("float32", ours, (scores, gradient))

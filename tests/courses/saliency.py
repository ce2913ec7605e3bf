"""Looking inside a network: an adversarial example, Grad-CAM and guided backpropagation, by hooks."""

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(8)
model = nn.Sequential(
    nn.Conv2d(3, 4, 3),
    nn.ReLU(),
    nn.Conv2d(4, 4, 3),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d((1, 1)),
    nn.Flatten(),
    nn.Linear(4, 3),
).eval()
image, target = torch.rand(1, 3, 8, 8), torch.tensor([1])
delta = torch.zeros_like(image, requires_grad=True)
for _ in range(2):
    loss = F.cross_entropy(model(image + delta), target)
    loss.backward()
    delta.data = (delta + 0.05 * delta.grad.detach().sign()).clamp(-0.08, 0.08)
    delta.grad.zero_()
    print(f"{loss.item():.5f} {torch.linalg.vector_norm(delta, ord=float('inf')).item():.3f}")
seen = {}
layer = model.get_submodule("2")
handles = [
    layer.register_forward_hook(lambda module, args, output: seen.update(activation=output.detach())),
    layer.register_full_backward_hook(lambda module, grad_input, grad_output: seen.update(gradient=grad_output[0])),
]
model.zero_grad()
model(image)[0, 1].backward()
cam = (seen["gradient"].mean(dim=[2, 3], keepdim=True) * seen["activation"]).sum(1, keepdim=True).abs()
cam = F.interpolate(cam, image.shape[2:], mode="bicubic", align_corners=False)
print((cam / cam.amax())[0, 0, 0], divmod(cam.argmax().item(), 8))
for handle in handles:
    handle.remove()
for module in model.modules():
    if isinstance(module, nn.ReLU):
        module.register_full_backward_hook(lambda module, grad_in, grad_out: (torch.clamp(grad_in[0], min=0.0),))
image.requires_grad_()
image.register_hook(lambda grad: grad * 1000)
model(image).max().backward()
saliency, _ = torch.max(image.grad.data.abs(), dim=1)
print(saliency[0, 4])


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, alpha):
        ctx.alpha = alpha
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad_output):
        return grad_output.neg() * ctx.alpha, None


with torch.autograd.set_detect_anomaly(True):
    print(torch.autograd.grad(Reverse.apply(delta, 0.5).sum(), delta)[0].unique())

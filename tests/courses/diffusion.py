"""Denoising diffusion on a ring of points, with averaged weights and a compiled model."""

import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

torch.manual_seed(6)
T = 10
betas = torch.linspace(1e-2, 0.3, T)
alpha_bar = torch.cumprod(1.0 - betas, axis=0)
variance = betas * (1.0 - F.pad(alpha_bar[:-1], (1, 0), value=1.0)) / (1.0 - alpha_bar)


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("freqs", torch.exp(-math.log(100) * torch.arange(3) / 3), persistent=False)
        self.net = nn.Sequential(nn.Linear(8, 16), nn.Mish(), nn.Linear(16, 2))

    def forward(self, x, t):
        angles = torch.outer(t.float(), self.freqs)
        return self.net(torch.hstack([x, angles.sin(), angles.cos()]))


model = Denoiser()
ema = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.9))
fast = torch.compile(model)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
schedulers = torch.optim.lr_scheduler
warm = schedulers.SequentialLR(
    optimizer, [schedulers.LinearLR(optimizer, 0.1, total_iters=2), schedulers.CosineAnnealingLR(optimizer, 3)], [2]
)
for step in range(5):
    angle = torch.empty(32).uniform_(0, 2 * math.pi)
    x0 = torch.stack((angle.cos(), angle.sin()), -1)
    t, noise = torch.randint(0, T, (32,)).long(), torch.randn_like(x0)
    a = alpha_bar.gather(-1, t).reshape(32, *((1,) * (x0.ndim - 1)))
    noisy = a.sqrt() * x0 + (1 - a).sqrt() * noise
    loss = F.mse_loss(fast(noisy, t), noise)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    warm.step()
    ema.update_parameters(model)
    print(f"{step} {loss.item():.5f}")
with torch.no_grad():
    x = torch.randn(3, 2)
    for i in reversed(range(T)):
        eps = ema(x, torch.full((3,), i, dtype=torch.long))
        x = torch.rsqrt(1 - betas[i]) * (x - betas[i] * eps / torch.sqrt(1 - alpha_bar[i])) + variance[
            i
        ] ** 0.5 * torch.randn_like(x)
print(x.clamp(-3, 3), torch.expm1(betas[:2]))

"""REINFORCE with a baseline on a corridor, then a clipped update of a squashed Gaussian policy."""

from collections import namedtuple

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.distributions import Categorical, Normal

torch.manual_seed(543)
Saved = namedtuple("Saved", ["log_prob", "value"])


def layer_init(layer, std=np.sqrt(2)):
    torch.nn.init.orthogonal_(layer.weight, std)
    torch.nn.init.constant_(layer.bias, 0.0)
    return layer


body, actor, critic = layer_init(nn.Linear(2, 8)), layer_init(nn.Linear(8, 2), 0.01), nn.Linear(8, 1)
model = nn.ModuleDict({"body": body, "actor": actor, "critic": critic})
log_std = nn.Parameter(torch.zeros(1, np.prod((2,))))
optimizer = torch.optim.Adam([{"params": model.parameters()}, {"params": log_std, "lr": 1e-3}], lr=3e-2, eps=1e-5)
for episode in range(3):
    state, saved, rewards = np.zeros(2), [], []
    for t in range(6):
        hidden = torch.tanh(body(torch.from_numpy(state).float()))
        m = Categorical(F.softmax(actor(hidden), dim=-1))
        action = m.sample()
        saved.append(Saved(m.log_prob(action), critic(hidden)))
        state = state + np.array([action.item() - 0.5, 0.1])
        rewards.append(state[0])
    R, returns = 0, []
    for r in rewards[::-1]:
        R = r + 0.99 * R
        returns.insert(0, R)
    returns = torch.tensor(returns)
    returns = (returns - returns.mean()) / (returns.std() + np.finfo(np.float32).eps.item())
    policy = [-s.log_prob * (R - s.value.item()) for s, R in zip(saved, returns, strict=True)]
    value = [F.smooth_l1_loss(s.value, torch.tensor([R])) for s, R in zip(saved, returns, strict=True)]
    loss = torch.stack(policy).sum() + torch.stack(value).sum() - 0.01 * m.entropy()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"Episode {episode}\treward {sum(rewards):.2f}\tloss {loss:.4f}")
mean = actor(body(torch.Tensor(np.ones((5, 2)))))
dist = Normal(mean, torch.exp(log_std.expand_as(mean)))
raw = dist.sample()
log_prob = (dist.log_prob(raw) - torch.log1p(-raw.tanh().pow(2) + 1e-6)).sum(axis=-1)
ratio = (log_prob - log_prob.detach() + 0.3).exp()
advantage = torch.as_tensor(np.linspace(-1, 1, 5), dtype=torch.float32)
torch.max(-advantage * ratio, -advantage * torch.clamp(ratio, 0.8, 1.2)).mean().backward()
print(log_std.grad, ((ratio - 1.0).abs() > 0.2).float().mean().item())
print(nn.utils.parameters_to_vector(model.parameters()).norm().item())

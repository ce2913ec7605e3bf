"""Deep Q-learning with a replay buffer and a target network."""

import copy
import random
from collections import deque, namedtuple

import torch
import torch.nn as nn

random.seed(0)
torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")
Transition = namedtuple("Transition", ("state", "action", "next_state", "reward"))
policy_net = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 2)).to(device)
target_net = copy.deepcopy(policy_net).requires_grad_(False)
optimizer = torch.optim.AdamW(policy_net.parameters(), lr=1e-2, amsgrad=True)
memory = deque([], maxlen=50)
state = torch.randn(1, 3)
for t in range(16):
    if random.random() > 0.3:
        with torch.no_grad():
            action = policy_net(state).max(1).indices.view(1, 1)
    else:
        action = torch.tensor([[random.randrange(2)]], device=device, dtype=torch.long)
    next_state = None if t % 5 == 4 else state.roll(1, 1) + action - 0.5
    memory.append(Transition(state, action, next_state, torch.tensor([float(action)], device=device)))
    state = torch.randn(1, 3) if next_state is None else next_state
    if len(memory) < 8:
        continue
    batch = Transition(*zip(*random.sample(memory, 8), strict=True))
    mask = torch.tensor(tuple(map(lambda s: s is not None, batch.next_state)), device=device, dtype=torch.bool)
    values = policy_net(torch.cat(batch.state)).gather(1, torch.cat(batch.action))
    next_values = torch.zeros(8, device=device)
    with torch.no_grad():
        next_values[mask] = target_net(torch.cat([s for s in batch.next_state if s is not None])).max(1).values
    loss = nn.HuberLoss()(values, (next_values * 0.99 + torch.cat(batch.reward)).unsqueeze(1))
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_value_(policy_net.parameters(), 100)
    optimizer.step()
    target, policy = target_net.state_dict(), policy_net.state_dict()
    for key in policy:
        target[key] = policy[key] * 0.05 + target[key] * 0.95
    target_net.load_state_dict(target)
    print(f"{t} {loss.item():.5f}")

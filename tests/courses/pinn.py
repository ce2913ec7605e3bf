"""A physics-informed net for u'' = -sin x: Adam, then L-BFGS, checked with function transforms."""

import torch
from torch import nn
from torch.func import functional_call, grad, hessian, jacrev, vmap

torch.set_default_dtype(torch.float64)
torch.manual_seed(123)
net = nn.Sequential(nn.Linear(1, 10), nn.Tanh(), nn.Linear(10, 1))
nn.init.xavier_normal_(net[0].weight, gain=nn.init.calculate_gain("tanh"))
x = torch.linspace(0, torch.pi, 12).view(-1, 1).requires_grad_(True)


def closure():
    optimizer.zero_grad()
    u = net(x)
    du = torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)[0]
    ddu = torch.autograd.grad(du.sum(), x, create_graph=True)[0]
    loss = torch.mean(torch.square(ddu + torch.sin(x))) + u[[0, -1]].pow(2).sum()
    loss.backward()
    return loss


optimizer = torch.optim.Adam(net.parameters(), 1e-2)
for _ in range(3):
    print(f"{optimizer.step(closure).item():.4e}")
optimizer = torch.optim.LBFGS(net.parameters(), max_iter=5, history_size=10, line_search_fn="strong_wolfe")
optimizer.step(closure)
print(f"{closure().item():.4e}")
points = x.detach()
print("area", torch.trapezoid(net(points).squeeze(), points.squeeze()).item())
print(torch.autograd.functional.jacobian(net, points[3]))
params = {name: p.detach() for name, p in net.named_parameters()}


def u(params, point):
    return functional_call(net, params, (point,)).squeeze()


print(vmap(grad(u, argnums=1), in_dims=(None, 0))(params, points[:3]))
print(vmap(grad(u), in_dims=(None, 0))(params, points[:3])["0.bias"].norm(dim=1))
print(jacrev(u, argnums=1)(params, points[0]), hessian(u, argnums=1)(params, points[0]))

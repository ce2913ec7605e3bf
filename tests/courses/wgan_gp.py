"""A Wasserstein GAN with a gradient penalty, in the style of older tutorials."""

import numpy as np
import torch
from torch import autograd, nn
from torch.autograd import Variable

torch.manual_seed(0)
np.random.seed(0)
Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor
G = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16, 0.8), nn.PReLU(), nn.Linear(16, 16), nn.Tanh())
D = nn.Sequential(
    nn.Conv2d(1, 4, 3, 1, 1),
    nn.LayerNorm([4, 4, 4]),
    nn.LeakyReLU(0.2),
    nn.AvgPool2d(2),
    nn.Flatten(),
    nn.Linear(16, 1),
)
opt_g = torch.optim.RMSprop(G.parameters(), lr=5e-4)
opt_d = torch.optim.Adam(D.parameters(), lr=1e-3, betas=(0.0, 0.9))


def gradient_penalty(real, fake):
    alpha = Tensor(np.random.random((real.size(0), 1, 1, 1)))
    mixed = (alpha * real + (1 - alpha) * fake).requires_grad_(True)
    ones = Variable(Tensor(real.shape[0], 1).fill_(1.0), requires_grad=False)
    gradients = autograd.grad(
        outputs=D(mixed), inputs=mixed, grad_outputs=ones, create_graph=True, retain_graph=True, only_inputs=True
    )[0]
    return ((gradients.view(gradients.size(0), -1).norm(2, dim=1) - 1) ** 2).mean()


for step in range(4):
    real = Variable(torch.rand(8, 1, 4, 4).type(Tensor))
    z = Variable(Tensor(np.random.normal(0, 1, (8, 4))))
    fake = G(z).view(-1, 1, 4, 4)
    opt_d.zero_grad()
    d_loss = -torch.mean(D(real)) + torch.mean(D(fake)) + 10 * gradient_penalty(real.data, fake.data)
    d_loss.backward()
    opt_d.step()
    for p in D.parameters():
        p.data.clamp_(-0.9, 0.9)
    opt_g.zero_grad()
    g_loss = D(G(z).view_as(real)).mean()
    g_loss.backward(torch.tensor(-1, dtype=torch.float))
    opt_g.step()
    print("[D loss: %f] [G loss: %f]" % (d_loss.item(), g_loss.data.cpu().numpy()))

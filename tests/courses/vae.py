"""A variational autoencoder written with distributions, and the Gaussian algebra that goes with it."""

import torch
import torch.distributions as D
import torch.nn.functional as F
from torch import nn
from torch.distributions.kl import kl_divergence
from torch.distributions.normal import Normal

torch.manual_seed(2)
data = torch.bernoulli(torch.rand(32, 12))
encoder = nn.Sequential(nn.Linear(12, 16), nn.SiLU(), nn.Linear(16, 4))
decoder = nn.Sequential(nn.Linear(5, 16), nn.Softplus(), nn.Linear(16, 12))
optimizer = torch.optim.AdamW([*encoder.parameters(), *decoder.parameters()], lr=1e-2)
for step in range(4):
    mu, logvar = encoder(data).chunk(2, dim=-1)
    posterior = D.Independent(Normal(mu, logvar.mul(0.5).exp_()), 1)
    prior = D.Independent(Normal(torch.zeros_like(mu), torch.ones_like(mu)), 1)
    kind = F.gumbel_softmax(torch.zeros(32, 3), tau=0.5, hard=True)
    logits = decoder(torch.cat([posterior.rsample(), kind], 1))
    loss = (kl_divergence(posterior, prior) - D.Bernoulli(logits=logits).log_prob(data).sum(-1)).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"elbo {-loss:.4f} bce {F.binary_cross_entropy_with_logits(logits, data, reduction='sum'):.3f}")
with torch.no_grad():
    covariance = mu.T.cov() + 0.1 * torch.eye(2)
    fitted = D.MultivariateNormal(mu.mean(0), covariance)
    print(fitted.log_prob(fitted.sample((3,))), fitted.entropy())
    print(
        torch.linalg.cholesky(covariance), torch.linalg.det(covariance), torch.logdet(covariance), covariance.inverse()
    )
    axis = torch.linspace(-2, 2, 3)
    print(torch.cartesian_prod(axis, axis)[:2], torch.lerp(mu[0], mu[1], 0.5))

"""Names, a character at a time: counted bigrams, then an MLP with its statistics watched by hand."""

import torch
import torch.nn.functional as F

words = ["emma", "olivia", "ava", "mia", "amelia", "ella"]
stoi = {c: i for i, c in enumerate(sorted(set("." + "".join(words))))}
n = len(stoi)
N = torch.zeros((n, n), dtype=torch.int32)
xs, ys = [], []
for w in words:
    for a, b in zip("." + w, w + ".", strict=True):
        N[stoi[a], stoi[b]] += 1
        xs.append(stoi[a])
        ys.append(stoi[b])
P = (N + 1).float()
P /= P.sum(1, keepdims=True)
g = torch.Generator().manual_seed(2147483647)
print([torch.multinomial(P[i], num_samples=1, replacement=True, generator=g).item() for i in range(n)])
X, Y = torch.tensor(xs), torch.tensor(ys)
C, W = torch.randn((n, 5), generator=g), torch.randn((5, n), generator=g) * 0.1
running = torch.zeros((1, 5))
for p in (C, W):
    p.requires_grad = True
for lr in 10 ** torch.linspace(-1, 0, 3):
    emb = F.one_hot(X, num_classes=n).float() @ C
    h = torch.tanh((emb - emb.mean(0, keepdim=True)) / emb.var(0, keepdim=True, unbiased=True).sqrt())
    h.retain_grad()
    with torch.no_grad():
        running = 0.9 * running + 0.1 * emb.mean(0)
    counts = (h @ W).exp()
    loss = -(counts / counts.sum(1, keepdim=True))[range(len(Y)), Y].log().mean()
    C.grad = W.grad = None
    loss.backward()
    for p in (C, W):
        p.data += -lr * p.grad
    print(loss, "mean %+.2f, std %e" % (h.mean(), h.grad.std()), torch.allclose(emb, C[X]))
print(torch.histc(h.detach(), 4, -1, 1), h.detach().quantile(0.9), h.detach().median())
print(torch.cat(torch.unbind(C[X.view(-1, 4)], 1), 1).shape, X.mode().values, torch.corrcoef(C.detach())[0, 1])

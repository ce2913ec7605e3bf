"""Classifying the nodes of a graph: a convolution by its matrix, then attention along its edges."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.parameter import Parameter

torch.manual_seed(7)
n = 12
labels = torch.arange(n).div(6, rounding_mode="floor")
A = (torch.rand(n, n) < torch.where(labels[:, None] == labels, 0.6, 0.1)).float().triu(1)
A = (A + A.t()).fill_diagonal_(1)
src, dst = A.nonzero().t().contiguous()
d = A.sum(1).pow(-0.5)
d[torch.isinf(d)] = 0
A_hat = torch.diag(d).mm(A).mm(torch.diag_embed(d))
print(
    torch.linalg.eigvalsh(torch.eye(n) - A_hat)[-3:],
    torch.linalg.matrix_power(A, 3).trace(),
    torch.linalg.matrix_rank(A),
)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = Parameter(torch.Tensor(5, 8))
        self.att = Parameter(torch.empty(size=(16, 1)))
        self.register_parameter("bias", None)
        self.out = nn.Linear(8, 2)
        nn.init.kaiming_uniform_(self.weight, nonlinearity="relu")
        nn.init.xavier_uniform_(self.att.data, gain=1.414)

    def forward(self, x):
        h = F.dropout(F.relu(A_hat @ x @ self.weight), 0.2, training=self.training)
        e = F.leaky_relu(torch.cat([h[src], h.index_select(0, dst)], 1) @ self.att).squeeze(1)
        w = (e - e.max()).exp()
        w = w / torch.zeros(n).scatter_add_(0, dst, w)[dst]
        return self.out(torch.zeros_like(h).index_add_(0, dst, w[:, None] * h[src])).log_softmax(1)


x, model = torch.randn(n, 5), Net()
train = torch.isin(torch.arange(n), torch.randperm(n)[:8])
optimizer = torch.optim.Adam(model.parameters(), lr=0.02, weight_decay=5e-4)
for epoch in range(4):
    optimizer.zero_grad()
    output = model(x)
    loss = F.nll_loss(output[train], labels[train])
    loss.backward()
    optimizer.step()
    accuracy = output.max(1)[1].type_as(labels).eq(labels)[~train].double().mean()
    print(f"Epoch: {epoch:04d} loss: {loss.item():.4f} acc: {accuracy:.4f}")

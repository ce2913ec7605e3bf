"""A denoising autoencoder, compared with principal components."""

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(1)
images = torch.sigmoid(torch.randn(32, 3) @ torch.randn(3, 64)).reshape(32, 1, 8, 8)


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(1, 4, 3, padding="same", padding_mode="reflect")
        self.pool = nn.MaxPool2d(2, return_indices=True)
        self.code = nn.Sequential(nn.Flatten(), nn.Linear(64, 3), nn.Linear(3, 64), nn.Unflatten(1, (4, 4, 4)))
        self.unpool = nn.MaxUnpool2d(2)
        self.out = nn.Sequential(nn.Conv2d(4, 4, 2, stride=2), nn.PixelShuffle(2), nn.Sigmoid())

    def forward(self, x):
        x, where = self.pool(F.elu(self.conv(x)))
        return self.out(self.unpool(self.code(x), where))


model = Autoencoder()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2, weight_decay=1e-5)
plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "min", patience=1)
for epoch in range(4):
    noisy = torch.clip(images + 0.1 * torch.randn(*images.shape), 0.0, 1.0)
    loss = F.mse_loss(model(noisy), images) + 1e-4 * sum(p.abs().sum() for p in model.code.parameters())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    plateau.step(loss.item())
    print(f"epoch {epoch}: psnr {-10 * torch.log10(loss):.4f}")
flat = images.flatten(1)
centred = flat - flat.mean(0)
U, S, Vh = torch.linalg.svd(centred, full_matrices=False)
print("explained", (S**2 / (S**2).sum())[:3])
print("error", torch.dist(centred @ Vh[:3].T @ Vh[:3], centred).item())
values, vectors = torch.linalg.eigh(torch.cov(flat.T))
print("eigenvalues", values.flip(0)[:3])
design = torch.column_stack([flat[:, :2], torch.ones(32)])
print("fit", torch.linalg.pinv(design) @ flat[:, 2])

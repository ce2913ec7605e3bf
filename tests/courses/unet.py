"""A U-Net that segments discs, with augmentation and a Dice loss; its whole step is compiled."""

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(5)
yy, xx = torch.meshgrid(torch.arange(9.0), torch.arange(9.0), indexing="ij")
masks = torch.stack([torch.hypot(yy - c[0], xx - c[1]) < 3 for c in torch.rand(4, 2) * 9]).long()
images = masks[:, None] + 0.3 * torch.randn(4, 1, 9, 9)


def block(i, o):
    return nn.Sequential(
        nn.Conv2d(i, o, kernel_size=3, padding=1, bias=False), nn.GroupNorm(2, o), nn.ReLU(inplace=True)
    )


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.inc, self.down, self.dec = block(1, 4), nn.Sequential(nn.MaxPool2d(2), block(4, 4)), block(8, 4)
        self.gate = nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Conv2d(4, 4, 1), nn.Hardsigmoid())
        self.up = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)
        self.outc = nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(4, 2, 3))

    def forward(self, x):
        skip = self.inc(x)
        x = self.down(skip)
        x = F.pad(self.up(x * self.gate(x)), [0, 1, 0, 1])
        return self.outc(self.dec(torch.cat([skip, x], dim=1)))


model = UNet()
optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-3, momentum=0.9, foreach=True)


@torch.compile
def step(x, y):
    logits = model(x)
    p, t = logits.softmax(1), F.one_hot(y, 2).permute(0, 3, 1, 2).float()
    dice = (2 * (p * t).sum(dim=(-1, -2)) + 1e-6) / ((p + t).sum(dim=(-1, -2)) + 1e-6)
    loss = F.cross_entropy(logits, y, weight=torch.tensor([1.0, 2.0])) + 1 - dice.mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


for k in range(4):
    x, y = torch.rot90(images, k, (2, 3)), torch.rot90(masks, k, (1, 2))
    print(f"{step(x.contiguous(), y):.4f}")
pred = model(images).argmax(1).bool()
print("IoU", (pred & masks.bool()).sum() / torch.logical_or(pred, masks).count_nonzero())
patches = F.unfold(images, 3, stride=3)
print(patches.shape, torch.equal(F.fold(patches, (9, 9), 3, stride=3), images))

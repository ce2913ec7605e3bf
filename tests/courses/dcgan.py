"""A convolutional GAN, with the usual initialisation and spectral normalisation."""

import torch
import torch.nn as nn
import torch.nn.parallel
import torch.optim as optim
import torch.utils.data

torch.manual_seed(999)
device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


def weights_init(m):
    name = m.__class__.__name__
    if name.find("Conv") != -1:
        nn.init.normal_(m.weight.data, 0.0, 0.02)
    elif name.find("BatchNorm") != -1:
        nn.init.normal_(m.weight.data, 1.0, 0.02)
        nn.init.constant_(m.bias.data, 0)


netG = (
    nn.Sequential(
        nn.ConvTranspose2d(6, 8, 4, 1, 0, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(True),
        nn.ConvTranspose2d(8, 1, 4, 2, 1, bias=False),
        nn.Tanh(),
    )
    .to(device)
    .apply(weights_init)
)
netD = (
    nn.Sequential(
        nn.Conv2d(1, 8, 4, 2, 1, bias=False),
        nn.InstanceNorm2d(8, affine=True),
        nn.LeakyReLU(0.2, inplace=True),
        nn.Dropout2d(0.1),
        nn.Conv2d(8, 1, 4, 1, 0, bias=False),
        nn.Sigmoid(),
    )
    .to(device)
    .apply(weights_init)
)
nn.utils.spectral_norm(netD[0])
if device.type == "cuda" and torch.cuda.device_count() > 1:
    netG = nn.DataParallel(netG)
print(netG, list(netD.state_dict()))
criterion = nn.BCELoss()
optD = optim.Adam(netD.parameters(), lr=2e-4, betas=(0.5, 0.999))
optG = optim.Adam(netG.parameters(), lr=2e-4, betas=(0.5, 0.999))
data = torch.utils.data.TensorDataset(torch.rand(24, 1, 8, 8) * 2 - 1)
for i, (real,) in enumerate(torch.utils.data.DataLoader(data, batch_size=8, shuffle=True)):
    netD.zero_grad()
    label = torch.full((real.size(0),), 1.0, dtype=torch.float, device=device)
    errD_real = criterion(netD(real.to(device)).view(-1), label)
    errD_real.backward()
    fake = netG(torch.randn(8, 6, 1, 1, device=device))
    label.fill_(0.0)
    errD_fake = criterion(netD(fake.detach()).view(-1), label)
    errD_fake.backward()
    optD.step()
    netG.zero_grad()
    label.fill_(1.0)
    errG = criterion(netD(fake).view(-1), label)
    errG.backward()
    optG.step()
    print("[%d] Loss_D: %.4f Loss_G: %.4f" % (i, (errD_real + errD_fake).item(), errG.item()))

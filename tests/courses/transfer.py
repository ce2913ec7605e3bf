"""Fine-tuning with frozen layers and mixup, stopped and resumed from a checkpoint."""

import os
import tempfile
from collections import OrderedDict

import numpy as np
import torch
import torch.backends.cudnn as cudnn
from torch import nn, optim
from torch.optim import lr_scheduler
from torch.utils.data import ConcatDataset, DataLoader, Subset, SubsetRandomSampler, TensorDataset, default_collate

cudnn.benchmark = True
torch.manual_seed(9)
np.random.seed(9)
torch.set_printoptions(precision=3, sci_mode=False)


def build(classes):
    features = nn.Sequential(
        nn.Conv2d(3, 4, 3, groups=1), nn.BatchNorm2d(4), nn.ReLU6(), nn.MaxPool2d(3, 2, ceil_mode=True)
    )
    return nn.Sequential(OrderedDict(features=features, flat=nn.Flatten(), fc=nn.Linear(36, classes)))


data = TensorDataset(torch.randn(16, 3, 8, 8), torch.randint(2, (16,)))
loader = DataLoader(
    ConcatDataset([data, Subset(data, range(8))]), 8, sampler=SubsetRandomSampler(list(range(24))), drop_last=True
)
model = build(2)
pretrained = {k: v for k, v in build(10).state_dict().items() if not k.startswith("fc")}
print(model.load_state_dict(pretrained, strict=False))
for param in nn.Sequential(*list(model.children())[:-1]).parameters():
    param.requires_grad = False
optimizer = optim.SGD(filter(lambda p: p.requires_grad, model.parameters()), lr=0.01, momentum=0.9)
scheduler = lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.5)
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "best.pth")
    for phase in ["train", "val", "train"]:
        model.train(phase == "train")
        corrects = 0
        for inputs, labels in loader:
            lam, index = np.random.beta(0.4, 0.4), torch.randperm(8)
            optimizer.zero_grad()
            with torch.set_grad_enabled(phase == "train"):
                outputs = model(lam * inputs + (1 - lam) * inputs[index])
                soft = torch.eye(2)[labels] * lam + torch.eye(2)[labels[index]] * (1 - lam)
                loss = nn.KLDivLoss(reduction="batchmean")(outputs.log_softmax(1), soft)
                if phase == "train":
                    loss.backward()
                    optimizer.step()
            corrects += torch.sum(torch.max(outputs, 1)[1] == labels.data)
        scheduler.step()
        print(f"{phase} Loss: {loss:.4f} Acc: {corrects.double() / 24:.4f}")
        parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
        torch.save({"loss": loss, "rng": torch.get_rng_state(), **{k: v.state_dict() for k, v in parts.items()}}, path)
        saved = torch.load(path, map_location=torch.device("cpu"))
        for key, part in parts.items():
            part.load_state_dict(saved[key])
        torch.set_rng_state(saved["rng"])
    torch.save(model, path)
    print(torch.load(path, weights_only=False)(default_collate([data[0], data[1]])[0]).detach())

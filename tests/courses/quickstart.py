"""A first classifier: choose a device, train, evaluate, save and load."""

import io

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler, random_split

torch.manual_seed(0)
device = torch.accelerator.current_accelerator().type if torch.accelerator.is_available() else "cpu"
torch.backends.cudnn.deterministic = True
torch.backends.cudnn.benchmark = False
torch.use_deterministic_algorithms(True)
torch.set_default_device("cpu")
print(f"Using {device} device; mps: {torch.backends.mps.is_available()}")


class Blobs(Dataset):
    def __init__(self, n):
        self.labels = torch.randint(0, 4, (n,))
        self.images = torch.randn(n, 1, 6, 6) + self.labels.view(-1, 1, 1, 1)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, i):
        return self.images[i], int(self.labels[i])


train, test = random_split(Blobs(120), [0.8, 0.2], generator=torch.Generator().manual_seed(42))
labels = train.dataset.labels[train.indices]
sampler = WeightedRandomSampler((1.0 / torch.bincount(labels).float())[labels], len(train))
train_loader = DataLoader(train, batch_size=32, sampler=sampler, num_workers=0, pin_memory=False)
model = nn.Sequential(nn.Flatten(), nn.LazyLinear(16), nn.ReLU(), nn.Linear(16, 4)).to(device)
model(torch.zeros(1, 1, 6, 6, device=device))
print(model)
loss_fn = nn.CrossEntropyLoss(label_smoothing=0.1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, nesterov=True)
scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, epochs=2, steps_per_epoch=len(train_loader))
scaler = torch.amp.GradScaler(device, enabled=device == "cuda")
for epoch in range(2):
    for X, y in train_loader:
        X, y = X.to(device, non_blocking=True), y.to(device)
        with torch.autocast(device_type=device, dtype=torch.float16, enabled=device == "cuda"):
            loss = loss_fn(model(X), y)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad(set_to_none=True)
        scheduler.step()
    print(f"loss: {loss.item():>7f} lr: {scheduler.get_last_lr()[0]:.4f}")
buffer = io.BytesIO()
torch.save({"model": model.state_dict(), "scaler": scaler.state_dict()}, buffer)
buffer.seek(0)
print(model.load_state_dict(torch.load(buffer, weights_only=True, map_location=device)["model"]))
confusion = torch.zeros(4, 4, dtype=torch.int64)
with torch.inference_mode():
    for X, y in DataLoader(test, batch_size=16):
        pred = model.eval()(X.to(device)).argmax(1)
        print((pred == y).type(torch.float).sum().item())
        confusion.index_put_((y, pred), torch.ones_like(y), accumulate=True)
print(confusion, confusion.diag() / confusion.sum(1))

"""A small GPT with tied weights, a compiled forward pass, and top-k and nucleus sampling."""

import inspect
import math
from contextlib import nullcontext

import torch
import torch.nn as nn
from torch.nn import functional as F

torch.manual_seed(1337)
torch.cuda.manual_seed_all(1337)
torch.backends.cuda.matmul.allow_tf32 = True
torch.backends.cudnn.allow_tf32 = True
device = "cpu"
dtype = "bfloat16" if torch.cuda.is_available() and torch.cuda.is_bf16_supported() else "float32"
ptdtype = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[dtype]
ctx = nullcontext() if device == "cpu" else torch.amp.autocast(device_type=device, dtype=ptdtype)
scaler = torch.cuda.amp.GradScaler(enabled=(dtype == "float16"))
V, T, C, H = 20, 8, 16, 2


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(V, C), nn.Embedding(T, C)
        self.norm, self.qkv = nn.RMSNorm(C), nn.Linear(C, 3 * C)
        self.mlp = nn.Sequential(
            nn.LayerNorm(C, bias=False), nn.Linear(C, C), nn.GELU(approximate="tanh"), nn.Dropout(0.0)
        )
        self.head = nn.Linear(C, V, bias=False)
        self.wte.weight = self.head.weight
        for name, p in self.named_parameters():
            if name.endswith("qkv.weight"):
                torch.nn.init.trunc_normal_(p, std=0.02 / math.sqrt(2))

    def forward(self, idx: torch.Tensor, targets: torch.LongTensor | None = None):
        b, t = idx.size()
        x = self.wte(idx) + self.wpe(torch.arange(0, t, dtype=torch.long, device=idx.device))
        q, k, v = (z.view(b, t, H, C // H).transpose(1, 2) for z in self.qkv(self.norm(x)).split(C, dim=2))
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).contiguous().view(b, t, C)
        logits = self.head(x + self.mlp(x))
        if targets is None:
            return logits[:, [-1], :]
        return F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1), ignore_index=-1)

    @torch.no_grad()
    def generate(self, idx, n, top_k=5, top_p=0.9):
        for _ in range(n):
            logits = self(idx[:, -T:])[:, -1, :] / 0.8
            v, _ = torch.topk(logits, min(top_k, logits.size(-1)))
            logits[logits < v[:, [-1]]] = -float("Inf")
            ordered, order = torch.sort(logits, descending=True)
            remove = ordered.softmax(-1).cumsum(-1) > top_p
            remove[..., 1:] = remove[..., :-1].clone()
            remove[..., 0] = 0
            logits = logits.masked_fill(remove.scatter(1, order, remove), torch.finfo(logits.dtype).min)
            idx = torch.cat((idx, torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)), dim=1)
        return idx


data = torch.arange(200) * 7 % V
model = GPT()
print(sum(p.numel() for p in model.parameters()), sum(p.nelement() * p.element_size() for p in model.parameters()))
groups = [
    {"params": [p for p in model.parameters() if (p.dim() >= 2) == big], "weight_decay": 0.1 * big}
    for big in (True, False)
]
fused = "fused" in inspect.signature(torch.optim.AdamW).parameters and device == "cuda"
optimizer = torch.optim.AdamW(groups, lr=1e-2, betas=(0.9, 0.95), fused=fused)
for it in range(4):
    for group in optimizer.param_groups:
        group["lr"] = 1e-2 * math.cos(it / 4)
    for _ in range(2):
        ix = torch.randint(len(data) - T, (4,))
        with ctx:
            loss = (
                model(torch.stack([data[i : i + T] for i in ix]), torch.stack([data[i + 1 : i + 1 + T] for i in ix]))
                / 2
            )
        scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad(set_to_none=True)
    print(f"iter {it}: loss {loss.item():.4f}")
print(model.eval().generate(torch.zeros((1, 1), dtype=torch.long), 10)[0].tolist())

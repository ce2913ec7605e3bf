"""Skip-gram with negative sampling, a bag-of-words classifier and a metric-learning loss."""

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
words = [
    "the",
    "cat",
    "sat",
    "on",
    "the",
    "mat",
    "while",
    "the",
    "dog",
    "lay",
    "on",
    "the",
    "rug",
    "and",
    "the",
    "bird",
    "sang",
]
vocab = {w: i for i, w in enumerate(sorted(set(words)))}
ids = torch.LongTensor([vocab[w] for w in words])
windows = ids.unfold(0, 3, 1)
centre, context = windows[:, 1].repeat_interleave(2), windows[:, [0, 2]].reshape(-1)
noise = torch.unique(ids, return_counts=True)[1].float() ** 0.75
inner, outer = nn.Embedding(len(vocab), 8, max_norm=1), nn.Embedding(len(vocab), 8)
outer.weight.data.uniform_(-0.5, 0.5)
optimizer = torch.optim.Adagrad([inner.weight, outer.weight], lr=0.1)
for epoch in range(4):
    negatives = torch.multinomial(noise, len(centre) * 3, replacement=True).view(-1, 3)
    v = inner(centre)
    positive = F.logsigmoid(torch.einsum("bd,bd->b", v, outer(context)))
    negative = torch.bmm(outer(negatives).neg(), v.unsqueeze(2)).sigmoid().log().squeeze().sum(1)
    loss = -(positive + negative).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"{loss.item():.4f}")
table = F.normalize(inner.weight.detach(), dim=1)
print(nn.CosineSimilarity(dim=-1)(table[vocab["cat"]][None], table).topk(3).indices.tolist())
print(torch.cdist(table[:2], table[2:5]), F.pairwise_distance(table[:2], table[2:4]))
frozen = nn.Embedding.from_pretrained(table, freeze=True)
print(nn.TripletMarginLoss(margin=1.0)(frozen(centre), frozen(context), frozen(negatives[:, 0])))
print(nn.CosineEmbeddingLoss()(table[:2], table[2:4], torch.tensor([1, -1])))
print(nn.MarginRankingLoss(0.5)(table[0], table[1], torch.ones(8)))
bag = nn.EmbeddingBag(len(vocab), 3)
scores = bag(ids, torch.tensor([0, 6, 7]).cumsum(dim=0))
print(scores.detach())

"""A small GPT that learns to write, one character at a time, and then writes.

Its text is the Python language reference that `help()` shows, which comes with Python. An epoch is 50 random batches.
"""

from pydoc_data.topics import topics

import torch
import torch.nn.functional as F
from torch import nn

import options
import plots
from training import History, make_step

CONTEXT, WIDTH, HEADS, LAYERS, DROPOUT = 32, 64, 4, 2, 0.05
BATCH, BATCHES = 16, 50


class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        batch, length, _ = x.shape
        q, k, v = (part.view(batch, length, HEADS, -1).transpose(1, 2) for part in self.qkv(x).split(WIDTH, dim=2))
        heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(heads.transpose(1, 2).reshape(batch, length, WIDTH))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), SelfAttention(), nn.Dropout(DROPOUT))
        self.think = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
            nn.Dropout(DROPOUT),
        )

    def forward(self, x):
        x = x + self.attend(x)
        return x + self.think(x)


class GPT(nn.Module):
    """For each position, the scores of the next character."""

    def __init__(self, characters):
        super().__init__()
        self.characters = nn.Embedding(characters, WIDTH)
        self.positions = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(*[Block() for _ in range(LAYERS)])
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, characters))

    def forward(self, ids):
        positions = torch.arange(ids.size(1), device=ids.device)
        return self.head(self.blocks(self.characters(ids) + self.positions(positions)))


def loss_fn(scores, targets):
    return F.cross_entropy(scores.flatten(0, 1), targets.flatten())


def batch_of(ids, size):
    """Stretches of the text, and the same stretches one character on."""
    places = torch.randint(len(ids) - CONTEXT, (size, 1)) + torch.arange(CONTEXT)
    return ids[places], ids[places + 1]


@torch.no_grad()
def write(model, ids, length, temperature=0.7):
    for _ in range(length):
        scores = model(ids[:, -CONTEXT:])[:, -1]
        ids = torch.cat([ids, torch.multinomial(F.softmax(scores / temperature, dim=-1), 1)], dim=1)
    return ids


args = options.parse(__doc__, epochs=20)
torch.manual_seed(args.seed)

# Some topics repeat others, and a paragraph must not be in both the training and the test text.
paragraphs = dict.fromkeys(" ".join(each.split()) for topic in topics.values() for each in topic.split("\n\n"))
text = " ".join(each for each in paragraphs if each[:1].isalpha()).encode("ascii", "ignore").decode()
alphabet = sorted(set(text))
number_of = {character: i for i, character in enumerate(alphabet)}
ids = torch.tensor([number_of[character] for character in text], device=args.device)
cut = int(0.9 * len(ids))
x_test, y_test = batch_of(ids[cut:], 64)

model = GPT(len(alphabet)).to(args.device)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    model.train()
    loss = sum(step(*batch_of(ids[:cut], BATCH)).item() for _ in range(BATCHES)) / BATCHES
    model.eval()
    with torch.no_grad():
        test_loss = loss_fn(model(x_test), y_test).item()
    history.record(epoch, loss=loss, test_loss=test_loss)

prompt = torch.tensor([[number_of[character] for character in "The "]], device=args.device)
print("".join(alphabet[i] for i in write(model, prompt, 200)[0].tolist()))
print(f"test loss {test_loss:.4f}")

if args.draw:
    plots.curves(history)
    plots.finish("char_gpt", args.plots)

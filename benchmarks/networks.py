"""Small networks of the kinds that follow the fully connected ones in a course, each with a batch for it."""

import torch
from torch import nn

CLASSES, WORDS, LENGTH, WIDTH = 10, 1000, 32, 64


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(16 * 7 * 7, CLASSES)),
    )


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.positions = nn.Parameter(torch.randn(LENGTH, WIDTH) * 0.02)
        self.layers = nn.Sequential(
            *[nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0.0, batch_first=True) for _ in range(2)]
        )
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, words):
        return self.head(self.layers(self.embedding(words) + self.positions).mean(1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH // 2)
        self.lstm = nn.LSTM(WIDTH // 2, WIDTH, batch_first=True)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, words):
        return self.head(self.lstm(self.embedding(words))[0][:, -1])


def images():
    return torch.randn(64, 1, 28, 28), torch.randint(CLASSES, (64,))


def sentences():
    return torch.randint(WORDS, (32, LENGTH)), torch.randint(CLASSES, (32,))


BUILDERS = {"CNN": (cnn, images), "transformer": (Transformer, sentences), "LSTM": (Recurrent, sentences)}

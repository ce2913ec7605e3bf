"""Backward passes to explain."""

import minigrad
from minigrad import nn


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.dropout, self.output = nn.Linear(20, 12), nn.Dropout(0.2), nn.Linear(12, 3)

    def forward(self, x):
        h = self.hidden(x).tanh()
        return self.output(self.dropout(h) + h)


def classifier():
    minigrad.manual_seed(0)
    model, x, labels = Classifier(), minigrad.randn(4, 20), minigrad.tensor([0, 2, 1, 2])
    with minigrad.explain() as story:
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
    return story, model


def recurrent(steps):
    """Four operations for each step in time, and two more."""
    minigrad.manual_seed(0)
    cell, readout, h = nn.Linear(16, 16), nn.Linear(3, 16), minigrad.zeros(10, 16)
    with minigrad.explain() as story:
        for x in minigrad.randn(steps, 10, 3):
            h = (cell(h) + readout(x)).tanh()
        h.square().mean().backward()
    return story


HOSTILE = "</template></script><img src=x onerror=document.title='run'>\"\\ &amp; {0} '''\n\rimport os\x00"


def hostile(folder):
    """Markup and code in a layer's name, in a source line and in the file's name."""
    source = f"loss = model(x).sum()  # {HOSTILE.splitlines()[0]}\nloss.backward()\n"
    file = folder / "<b>&'.py"
    file.write_text(source, encoding="utf-8")
    model = nn.Sequential()
    model.add_module(HOSTILE.replace(".", ""), nn.Linear(2, 1))
    with minigrad.explain() as story:
        exec(compile(source, str(file), "exec"), {"model": model, "x": minigrad.ones(1, 2)})
    return story

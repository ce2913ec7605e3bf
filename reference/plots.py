"""The tutorials' plots. Draw any number of them, then call `finish`."""

import numpy as np
import torch


def pyplot():
    """Import matplotlib on first use, so that --no-plots runs without it."""
    import matplotlib.pyplot as plt

    return plt


def panels(name, count=1, size=(5, 4)):
    """The axes of a new figure of `count` panels side by side."""
    width, height = size
    figure = pyplot().figure(name, figsize=(width * count, height), layout="constrained")
    return figure.subplots(1, count, squeeze=False)[0]


def curves(history):
    """Each recorded figure against the epoch."""
    for axes, (name, values) in zip(panels("curves", len(history.curves)), history.curves.items(), strict=True):
        axes.plot(range(1, len(values) + 1), values, linewidth=1, marker="." if len(values) <= 30 else None)
        axes.set(xlabel=history.unit, ylabel=name.replace("_", " "))
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)


def predicted_against_true(predictions, true, quantity):
    """One panel for each entry of `predictions`, {title: predicted values}. Perfect ones lie on the dashed line."""
    for axes, (title, predicted) in zip(panels("predictions", len(predictions)), predictions.items(), strict=True):
        axes.scatter(true.cpu(), predicted.cpu(), s=12, alpha=0.5)
        ends = [true.min().item(), true.max().item()]
        axes.plot(ends, ends, "k--", linewidth=1)
        axes.set(title=title, xlabel=f"true {quantity}", ylabel=f"predicted {quantity}")


def confusion(counts, classes):
    (axes,) = panels("confusion", size=(5.5, 5))
    counts = counts.long().cpu().numpy()
    axes.imshow(counts, cmap="Blues")
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if count > counts.max() / 2 else "black"
        axes.text(column, row, count, color=color, ha="center", va="center", fontsize=9)
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="predicted", ylabel="true")


def decision_boundary(model, x, y):
    """The probability that `model` gives across the plane, its 0.5 line, and the points `x` colored by class."""
    (axes,) = panels("boundary", size=(6.5, 4.5))
    model, x, y = model.cpu(), x.cpu(), y.cpu()
    across, up = np.meshgrid(*(np.arange(x[:, i].min() - 0.3, x[:, i].max() + 0.3, 0.02) for i in (0, 1)))
    grid = torch.tensor(np.column_stack([across.ravel(), up.ravel()]), dtype=torch.float)
    with torch.no_grad():
        probability = model(grid).view(across.shape).numpy()
    shading = axes.contourf(across, up, probability, levels=np.linspace(0, 1, 11), cmap="RdBu", alpha=0.5)
    axes.contour(across, up, probability, levels=[0.5], colors="black", linewidths=1)
    axes.scatter(x[:, 0], x[:, 1], c=y.view(-1), cmap="RdBu", edgecolors="white", linewidths=0.5)
    axes.figure.colorbar(shading, label="probability of class 1")
    axes.set(xlabel="x1", ylabel="x2")


def finish(title, folder):
    """Show the figures, or save each one in `folder` as <title>-<figure>.png."""
    plt = pyplot()
    for name in plt.get_figlabels():
        figure = plt.figure(name)
        figure.suptitle(title)
        if folder:
            figure.savefig(folder / f"{title}-{name}.png", dpi=120)
    if not folder:
        plt.show()

"""The story of a backward pass, in each of its forms."""

import ast
import re
import runpy
import sys
import threading
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import Function, grad
from minigrad.core.observer import watching
from minigrad.explain.layout import HEIGHT, WIDTH, layout_of
from tests import stories
from tests.oracle import run
from tests.table import TABLE
from tests.test_table import inputs_of, tensors_in

FALLBACK = "could not be written"


def exported(story, folder):
    story.save(folder / "step.py")
    source = (folder / "step.py").read_text(encoding="utf-8")
    assert not re.search(r"^(import|from) (?!numpy|math|base64)", source, re.MULTILINE)
    with np.errstate(all="ignore"):
        return source, runpy.run_path(folder / "step.py")


def test_the_steps_are_in_backward_order_with_lines_layers_and_formulas():
    text = str(stories.classifier()[0])
    assert re.findall(r"^\d+\. +\S+ = (\w+)", text, re.MULTILINE) == [
        "nll_loss", "log_softmax", "linear", "add", "dropout", "tanh", "linear",
    ]  # fmt: skip
    line = stories.Classifier.forward.__code__.co_firstlineno + 1
    for part in (
        f"stories.py:{line}: h = self.hidden(x).tanh()",
        "in model.hidden (Linear)",
        "rule: dx = g · (1 − y²)",
        "model.output.bias was broadcast from (3,) to (4, 3), so db is summed over dimension 0",
        "Contribution 2 of 2 to h",
        "model.hidden.weight.grad  (12, 20)\n        mean",
        "saved for backward",
    ):
        assert part in text


def test_results_are_exactly_what_they_are_without_it():
    def train():
        minigrad.manual_seed(0)
        model = stories.Classifier()
        optimizer = minigrad.optim.Adam(model.parameters())
        for _ in range(12):
            loss = model(minigrad.randn(5, 20)).square().mean()
            loss.backward()
            optimizer.step()
        return loss.item(), [(p.tolist(), p.grad.tolist()) for p in model.parameters()], minigrad.rand(1).item()

    with minigrad.explain() as story:
        watched = train()
    assert watched == train() and not watching
    assert len(story) == 10 and "Left out: 2 later passes" in str(story)
    assert "was not zero" in str(story[1]) and "was not zero" not in str(story[0])


def test_a_story_keeps_the_values_as_they_were():
    w = minigrad.tensor([3.0, 4.0], requires_grad=True)
    with minigrad.explain() as story:
        (w * w).sum().backward()
    before = str(story)
    w.data.zero_(), w.grad.zero_()
    assert str(story) == before and "6  8" in before


def test_only_backward_inside_the_block(tmp_path):
    x = minigrad.tensor([1.0, 2.0], requires_grad=True)
    loss = sum(Halves.apply(Cube.apply(x.exp()))).sum()
    with minigrad.explain() as story:
        loss.backward()
    assert "rule: dx = g · y" in str(story) and "x.grad" in str(story) and "Halves" in str(story)
    for suffix in ("html", "svg", "dot"):
        story.save(tmp_path / f"step.{suffix}")
    with pytest.raises(RuntimeError, match="whole forward pass"):
        story.save(tmp_path / "step.py")


def test_other_threads_are_not_recorded():
    with minigrad.explain() as story:
        thread = threading.Thread(target=minigrad.ones(1, requires_grad=True).exp().backward)
        thread.start(), thread.join()
    assert not len(story) and "No backward pass" in str(story)


def test_an_in_place_error_shows_both_lines_and_the_story_ends_there(tmp_path):
    x = minigrad.ones(2, requires_grad=True)
    with (
        pytest.raises(RuntimeError, match=r"(?s)exp saved it at .*y = x.exp.*overwritten at .*y \+= 1"),
        minigrad.explain() as story,
    ):
        y = x.exp()
        y += 1
        y.sum().backward()
    assert "stopped at an error" in str(story) and not watching
    story.save(tmp_path / "step.html")


def test_bad_destinations_are_refused(tmp_path):
    story = stories.hostile(tmp_path)
    with pytest.raises(ValueError, match=r"\.html, \.svg"):
        story.save(tmp_path / "step.png")
    (program,) = tmp_path.iterdir()
    with pytest.raises(ValueError, match="being explained"):
        story.save(program)
    assert program.read_text().startswith("loss =")


def test_names_and_lines_stay_text(tmp_path):
    story = stories.hostile(tmp_path)
    for suffix in ("html", "svg", "dot"):
        story.save(tmp_path / f"step.{suffix}")
    assert "<img src=x" not in (tmp_path / "step.html").read_text(encoding="utf-8") + story._repr_html_()
    tags = {each.tag.partition("}")[2] for each in ElementTree.parse(tmp_path / "step.svg").iter()}
    assert tags == {"svg", "style", "rect", "path", "g", "title", "text"}
    outside_strings = re.sub(r'"(\\.|[^"\\\n])*"', "", (tmp_path / "step.dot").read_text(encoding="utf-8"))
    assert not re.search('img|import|"', outside_strings)
    source, program = exported(story, tmp_path)
    assert sum(isinstance(each, ast.Import) for each in ast.walk(ast.parse(source))) == 1
    assert [each.tolist() for each in program["gradients"].values()] == [[[1, 1]], [1]]
    assert "\x00" not in str(story) and "\r" not in str(story)


def test_past_the_limit_it_says_what_it_left_out(tmp_path):
    story = stories.recurrent(300)
    for suffix in ("html", "svg", "dot"):
        story.save(tmp_path / f"step.{suffix}")
        assert "the 202 earliest operations" in (tmp_path / f"step.{suffix}").read_text(encoding="utf-8")
    assert "the 202 earliest operations" in str(story)
    assert len(exported(story, tmp_path)[1]["gradients"]) == 4  # the program is always whole


def test_no_two_boxes_overlap():
    leaves = [minigrad.rand(2, requires_grad=True) for _ in range(9)]
    with minigrad.explain() as story:
        minigrad.stack([a * b for a in leaves for b in leaves[:3]]).sum().backward()
    corners = list(layout_of(story.passes[0].shown).corners.values())
    assert len(corners) == 38
    assert all(
        abs(a[0] - b[0]) >= WIDTH or abs(a[1] - b[1]) >= HEIGHT for i, a in enumerate(corners) for b in corners[:i]
    )


def test_the_program_has_the_models_gradients_and_works_on_other_data(tmp_path):
    story, model = stories.classifier()
    source, program = exported(story, tmp_path)
    assert "# linear in model.hidden: dw = gᵀ @ x" in source and FALLBACK not in source
    for name, parameter in model.named_parameters():
        np.testing.assert_allclose(program["gradients"][f"model.{name}"], parameter.grad, 1e-5, 1e-7)
    data = program["data"] | {"x": program["data"]["x"] * 2, "kept": np.float32(1)}
    model.zero_grad()
    nn.functional.cross_entropy(
        model.output(2 * model.hidden(minigrad.tensor(data["x"])).tanh()), minigrad.tensor(data["labels"])
    ).backward()
    np.testing.assert_allclose(program["step"](**data)[1]["model.hidden.weight"], model.hidden.weight.grad, 1e-4, 1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("row", TABLE, ids=str)
def test_every_row_is_told_and_written_out(row, tmp_path):
    inputs = inputs_of(minigrad, row)
    with minigrad.explain() as story:
        ys = [y for y in tensors_in(run(minigrad, row.code, **inputs)) if y.grad_fn]
        minigrad.autograd.backward(ys, [minigrad.randn_like(y) for y in ys])
    if not ys:
        return
    assert str(story) and story._repr_html_()
    source, program = exported(story, tmp_path)
    assert FALLBACK not in source
    expected = {name: x.grad for name, x in inputs.items() if x.grad is not None}
    assert len(program["gradients"]) == len(expected)
    for name, gradient in expected.items():
        np.testing.assert_allclose(program["gradients"][name], gradient, 1e-9, 1e-11)


class Cube(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        result = g.clone()
        result *= 3 * ctx.saved_tensors[0] ** 2
        return result


class Halves(Function):
    @staticmethod
    def forward(ctx, x):
        return x / 2, x * x / 2

    @staticmethod
    def backward(ctx, g, h):
        return g / 2 + h


class InNumPy(Function):
    @staticmethod
    def forward(ctx, x):
        return minigrad.from_numpy(x.numpy() * 5)

    @staticmethod
    def backward(ctx, g):
        return minigrad.from_numpy(g.numpy() * 5)


def hooked(x):
    h = x.exp()
    h.register_hook(lambda g: g.clamp(max=0.5))
    x.register_hook(lambda g: -g)
    return h * x


@pytest.mark.parametrize(
    "function",
    [
        Cube.apply,
        lambda x: Halves.apply(x)[1],
        lambda x: minigrad.mul(*Halves.apply(x)),
        InNumPy.apply,
        hooked,
        lambda x: grad(x.sin().sum(), x, create_graph=True)[0] * x,
        lambda x: x @ minigrad.linspace(0, 1, 1500).view(3, 500),
        lambda x: x.half() * 2,
    ],
)
def test_functions_hooks_second_derivatives_and_large_data(function, tmp_path):
    x = minigrad.tensor([0.5, -1.0, 2.0], requires_grad=True)
    with minigrad.explain() as story:
        function(x * 1 if function is not hooked else x).square().mean().backward()
    source, program = exported(story, tmp_path)
    np.testing.assert_allclose(program["gradients"]["x"], x.grad, 1e-5)
    assert (FALLBACK in source) == (function == InNumPy.apply)
    assert ("hook" in str(story).replace("hooked", "")) == (function is hooked) and story._repr_html_()


def test_saving_runs_no_backward_of_the_users(tmp_path):
    w = minigrad.ones(1, requires_grad=True)

    class Recomputed(Function):
        @staticmethod
        def forward(ctx, x):
            return x * w

        @staticmethod
        def backward(ctx, g):
            with minigrad.enable_grad():
                w.sum().backward()
            return g

    with minigrad.explain() as story:
        Recomputed.apply(minigrad.ones(1, requires_grad=True)).backward()
    assert FALLBACK in exported(story, tmp_path)[0] and w.grad.item() == 1


def test_a_hook_that_clears_nan_and_one_on_a_wanted_value(tmp_path):
    x = minigrad.tensor([0.0, 1.0], requires_grad=True)
    with minigrad.explain() as story:
        h = x * 1
        h.register_hook(minigrad.nan_to_num)
        grad((h.sqrt() * h).sum(), h)
    assert exported(story, tmp_path)[1]["gradients"]["h"].tolist() == [0, 1.5]


def test_a_value_edited_outside_the_graph_is_told_as_it_was_used(tmp_path):
    x = minigrad.tensor(2.0, requires_grad=True)
    with minigrad.explain() as story:
        h = x * 1
        h.data.fill_(7)
        (h * x).backward()
    assert "a = 7" in str(story) and exported(story, tmp_path)[1]["gradients"]["x"] == x.grad.item() == 9


def test_very_many_inputs_make_a_small_page():
    with minigrad.explain() as story:
        minigrad.stack([minigrad.ones(1, requires_grad=True) for _ in range(3000)]).sum().backward()
    assert "Left out of the graph: 2,976 inputs" in str(story) and len(story._repr_html_()) < 2e6


def test_a_notebooks_cell_goes_by_its_number(monkeypatch):
    cells = SimpleNamespace(format_code_name={"/tmp/1939210472.py": ("Cell", "In[3]")}.get)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(compile=cells)))
    x = minigrad.ones(1, requires_grad=True)
    with minigrad.explain() as story:
        eval(compile("x.exp()", "/tmp/1939210472.py", "eval"), {"x": x}).backward()
    assert "In[3]:1" in str(story) and "test_explain.py:" in str(story)

"""The docs describe what exists."""

import doctest
import inspect
import operator
import pkgutil
import re
from collections import Counter
from unittest import mock

import pytest

import minigrad
import minigrad.vision
from minigrad.ops import OPERATIONS
from tests.data_folder import ROOT

API = (ROOT / "docs/api.md").read_text(encoding="utf-8")
TOUR = (ROOT / "docs/tour.md").read_text(encoding="utf-8")


def names_under(heading):
    """The dotted names in a section's tables. A row's first cell may name the owner of the rest."""
    section = API.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (?:`(.+?)`|[^|]*) \|(.*)\|$", section, re.MULTILINE)
    return [f"{owner}.{name}".lstrip(".") for owner, cells in rows for name in re.findall("`(.+?)`", cells)]


def exists(name):
    try:
        operator.attrgetter(name)(minigrad)
    except AttributeError:
        return False
    return True


def public_names(owner, path=""):
    """What a module exports, or else defines, and so on down through its modules."""
    exported = owner is minigrad or hasattr(owner, "__all__") or not inspect.ismodule(owner)
    for name in getattr(owner, "__all__", None) or dir(owner):
        if name.startswith("_") or not hasattr(owner, name) or path + name in NOT_API:
            continue
        if inspect.ismodule(value := getattr(owner, name)):
            yield from public_names(value, f"{path}{name}.") if exported else ()
        elif exported or getattr(value, "__module__", None) == owner.__name__:
            yield path + name


LISTED = names_under("Tensors") + names_under("Packages")
NOT_API = {
    "backend", "cli", "core", "kernels", "missing", "ops", "version", "Tensor.result_class", "autograd.function",
    "distributions.constraints", "random",
}  # fmt: skip


def test_every_listed_name_exists_and_is_listed_once():
    assert [name for name in LISTED if not exists(name)] == []
    assert [name for name, count in Counter(LISTED).items() if count > 1] == []


def test_every_public_name_is_listed():
    methods = [name for name in public_names(minigrad.Tensor, "Tensor.") if name.partition(".")[2] not in LISTED]
    public = {*public_names(minigrad), *methods, *public_names(minigrad.nn.Module, "nn.Module.")}
    assert sorted(public - {*LISTED}) == []


def test_what_is_listed_as_missing_is_missing_and_is_pytorchs():
    missing = names_under("Not there")
    assert missing and [name for name in missing if exists(name)] == []
    for name in missing:
        if not name.startswith("vision.") and name != "utils.tensorboard":  # those need other packages
            pkgutil.resolve_name(f"torch.{name}")


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("[dr]*/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_tour_points_at_what_the_engine_has():
    pointers = re.findall(r"\[`(\w+)`\]\(\.\./(minigrad/[^)]+)\)", TOUR)
    assert len(pointers) >= 9
    for name, file in pointers:
        assert re.search(rf"^(def|class) {name}\b", (ROOT / file).read_text(encoding="utf-8"), re.MULTILINE), name


def assert_prints(code, scope, expected, capsys):
    exec(code, scope)
    assert doctest.OutputChecker().check_output(expected, printed := capsys.readouterr().out, doctest.ELLIPSIS), printed


SNIPPET = re.compile(r"```python\n(.*?)```\n\n(?:```text\n(.*?)```|<details>.*?`(.*?)`)?", re.DOTALL)


def test_the_tour_runs_and_gradcheck_grades_each_exercise(capsys):
    scope, exercises = {"__name__": "tour"}, 0
    with mock.patch.dict(OPERATIONS):
        for code, expected, answer in SNIPPET.findall(TOUR):
            if answer:
                with pytest.raises(minigrad.autograd.GradcheckError) as failure:
                    exec(code, scope)
                assert re.search("The backward of|computed in forward", str(failure.value))
                code, exercises = re.sub(r"\S.*# your rule", answer, code), exercises + 1
            assert_prints(code, scope, expected, capsys)
    assert exercises == len(re.findall(r"^## ", TOUR, re.MULTILINE)) == 9


def test_a_learners_operation_never_replaces_one_of_the_engines():
    own = OPERATIONS["tanh"]

    @minigrad.ops.elementwise
    def tanh(xp, x):
        return x

    assert OPERATIONS["tanh"] is own


@pytest.mark.parametrize(
    "page", ["README.md", "docs/explain.md", "docs/gradcheck.md", "docs/compile.md", "docs/checkpoints.md"]
)
def test_the_examples_run(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope, snippets = {"__name__": "example"}, SNIPPET.findall((ROOT / page).read_text(encoding="utf-8"))
    assert snippets
    for code, expected, _ in snippets:
        assert_prints(code, scope, expected or "...", capsys)

"""The docs describe what exists."""

import doctest
import operator
import re
from unittest import mock

import pytest

import minigrad
import minigrad.vision
from minigrad.ops import OPERATIONS
from tests.data_folder import ROOT

TOUR = (ROOT / "docs/tour.md").read_text(encoding="utf-8")


def test_every_listed_name_exists():
    listing = (ROOT / "docs/api.md").read_text(encoding="utf-8").partition("\nNot there")[0]
    rows = re.findall(r"^\| (?:`(.+?)`|[^|]*) \|(.*)\|$", listing, re.MULTILINE)
    names = [f"{package}.{name}".lstrip(".") for package, cells in rows for name in re.findall("`(.+?)`", cells)]
    assert len(names) > 200 and all(operator.attrgetter(name)(minigrad) for name in names)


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

"""The docs describe what exists."""

import operator
import re

import minigrad
import minigrad.vision
from tests.data_folder import ROOT


def test_every_listed_name_exists():
    listing = (ROOT / "docs/api.md").read_text(encoding="utf-8").partition("\nNot there")[0]
    rows = re.findall(r"^\| (?:`(.+?)`|[^|]*) \|(.*)\|$", listing, re.MULTILINE)
    names = [f"{package}.{name}".lstrip(".") for package, cells in rows for name in re.findall("`(.+?)`", cells)]
    assert len(names) > 200 and all(operator.attrgetter(name)(minigrad) for name in names)


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("[dr]*/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

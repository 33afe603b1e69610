import re
from pathlib import Path

import pytest

PAGES = [*Path(__file__).parents[1].glob("docs/*.md"), Path(__file__).parents[1] / "README.md"]
EXAMPLES = [
    (page.name, code) for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("code", [pytest.param(code, id=name) for name, code in EXAMPLES])
def test_an_example_runs_and_finds_its_needle(code, capsys):
    exec(code, {})
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed) and "None" not in printed


def test_links_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text())]
    assert len(links) > 10 and [link for link in links if not link.exists()] == []

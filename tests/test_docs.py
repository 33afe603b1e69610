import re
import shlex
from pathlib import Path

import pytest
import typer

from needlesight.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("docs/*.md")), ROOT / "README.md"]


def blocks(language):
    found = [(page, code) for page in PAGES for code in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)]
    return [pytest.param(code, id=page.name) for page, code in found]


def commands(code):
    return [shlex.split(line, comments=True)[1:] for line in code.splitlines() if line.startswith("needlesight ")]


@pytest.mark.parametrize("code", blocks("python"))
def test_an_example_runs_and_finds_its_needle(code, capsys):
    exec(code, {})
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed) and "None" not in printed


@pytest.mark.parametrize("code", [block for block in blocks("sh") if commands(*block.values)])
def test_commands_run_where_they_make_their_own_data_and_parse_elsewhere(code, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("needlesight.workflows.train.TRIAL_FRAMES", 5)
    for name, *arguments in commands(code):
        if code.startswith("needlesight simulate"):
            done = command(name, *arguments, *(("--steps", 1, "--processes", 1) if name == "train" else ()))
            assert done.returncode == 0, done.stderr
        else:
            assert typer.main.get_command(app).commands[name].make_context(name, arguments).args == []


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text())]
    targets = [(page.parent / file if file else page, anchor) for page, file, anchor in links]
    broken = [
        (file, anchor) for file, anchor in targets if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert len(links) > 10 and broken == []

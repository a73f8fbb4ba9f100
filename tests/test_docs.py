"""The manual's `sh` blocks are run. `console` blocks need hardware or a daemon, so they are only parsed."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import pytest

from edge.cli.main import main as edgemon
from hil.cli import main as edgemon_hil
from tests.support.command import BIN

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = {"edgemon": edgemon, "edgemon-hil": edgemon_hil}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=name_of)


@pages_with("sh")
def test_the_commands_of_a_page_run_in_order(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join(blocks(page, "sh"))
    done = subprocess.run(
        ["bash", "-exc", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pages_with("console")
def test_the_commands_that_cannot_run_here_exist_with_their_options(page):
    targets = re.findall(r"^([a-z]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    lines = "\n".join(blocks(page, "console")).replace("\\\n", " ")
    for program, rest in re.findall(
        r"^\$ (?:sudo )?(?:\S*/)?(edgemon-hil|edgemon|make) (.*)", lines, re.MULTILINE
    ):
        words = shlex.split(re.split(r" [|>&]", rest)[0], comments=True)
        if program == "make":
            assert words[0] in [*targets, "-C"]
            continue
        command = PROGRAMS[program]
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, rest
        command.make_parser(click.Context(command)).parse_args(words)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor


def test_the_readme_lists_every_page_and_the_reference_every_command():
    _, table = (ROOT / "README.md").read_text().split("## Manual")
    reference = (ROOT / "docs/commands.md").read_text()
    assert [name for name in map(name_of, PAGES[1:]) if f"({name})" not in table] == []
    commands = [*edgemon.list_commands(None), *edgemon_hil.list_commands(None)]
    commands += [f"model {name}" for name in edgemon.get_command(None, "model").list_commands(None)]
    assert [name for name in commands if f"`{name}" not in reference] == []

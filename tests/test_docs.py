"""The manual's examples, run page by page and in order, as a reader would.

A block with `title="name"` is saved under that name. One marked `unattended=false` needs hardware,
a person or many minutes: it is parsed, with its options, but not run.
"""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from marcnet.cli import parse
from marcnet.topology.experiment import Experiment
from tests.commands import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(sh|python|toml)([^\n]*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def check_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line.split(" > ")[0], comments=True)
        if words[:1] == ["marcnet"]:
            parse(words[1:])
        for word in words:
            assert not word.startswith(("bench/", "topologies/")) or (ROOT / word).exists()


def run(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        command, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert result.returncode == 0, f"{command[-1]}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_work(page, workdir, write):
    for folder in ("topologies", "bench"):
        (workdir / folder).symlink_to(ROOT / folder)
    for _, language, options, indented in BLOCK.findall(page.read_text()):
        text, title = textwrap.dedent(indented), re.search(r'title="(.+?)"', options)
        if language == "toml":
            Experiment(write(text, title[1] if title else "example.toml"))
        elif language == "python":
            compile(text, page.name, "exec")
            if title:
                write(text, title[1])
            elif "unattended=false" not in options:
                run(sys.executable, "-c", text)
        else:
            check_commands(text)
            if "unattended=false" not in options:
                run("sh", "-ec", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]

import textwrap

import hypothesis
import pytest

from tests.commands import Command
from tests.laws import four, law  # noqa: F401

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working folder, so that `runs/` lands in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path


@pytest.fixture
def write(workdir):
    """Write a file, such as a topology or a plug-in, into the working folder."""

    def write(text, name="topology.toml"):
        path = workdir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def start(workdir):
    """Start `marcnet …` in the background. Whatever is still running at the end is killed."""
    commands = []

    def start(*words, **options):
        commands.append(Command(words, workdir, **options))
        return commands[-1]

    yield start
    for command in commands:
        command.process.kill()
        command.process.wait()


@pytest.fixture
def cli(start):
    """Run `marcnet …` to its end."""
    return lambda *words, **options: start(*words, **options).wait()

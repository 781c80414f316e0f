import os
from pathlib import Path

import pytest

from marcnet.errors import InputError, RunError
from marcnet.fleet import bundle
from marcnet.fleet.paths import path_on_host


def test_files_keep_their_relative_positions():
    assert str(path_on_host(Path("/lab/runs/../laws/law.py"))) == "files/lab/laws/law.py"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to("absent"), "No such file"),
        (lambda path: path.symlink_to("."), "links to a folder that contains it"),
        (os.mkfifo, "neither a file nor a folder"),
        (lambda path: (path / "keys").mkdir(parents=True), "secret keys"),
    ],
)
def test_what_cannot_be_sent_is_named(tmp_path, monkeypatch, make, message):
    monkeypatch.setenv("MARCNET_HOME", str(tmp_path / "odd"))
    make(tmp_path / "odd")
    with pytest.raises(InputError, match=f"odd.*{message}"):
        bundle.files([tmp_path])


def test_a_file_that_changes_on_the_way_is_noticed(tmp_path):
    (tmp_path / "law.py").write_text("gain = 1")
    blob = bundle.Blob.of(tmp_path / "law.py")
    (tmp_path / "law.py").write_text("gain = 2")
    with pytest.raises(RunError, match=r"law\.py changed"):
        list(blob.chunks())

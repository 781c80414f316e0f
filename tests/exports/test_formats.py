"""Each export is read back by its format's own reader, and compared with the run."""

import json
import resource
import shutil
import subprocess
import sys
from collections import defaultdict
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from mcap.reader import make_reader
from numpy.testing import assert_array_equal
from scipy.io import loadmat

import marcnet
from marcnet import InputError
from marcnet.exports import FORMATS
from tests.views.runs import MIXED, cut_short, simulate

OUTAGE = "[[events]]\nround = 100\ndown = [['<b>x</b>', '_é=1/2']]\n"
METRICS = ["error_db", "../reward"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("whole"), MIXED + OUTAGE)


@pytest.fixture(params=["whole", "cut"])
def run(request, whole, tmp_path):
    return whole if request.param == "whole" else cut_short(whole, tmp_path / "cut", 0.9)


def traces(run):
    return [run.agent(name) for name in run.names]


def metric(trace, name):
    return trace.metrics.get(name, trace.time * np.nan)


def check_description(text, run):
    found = json.loads(text)
    assert found["format"] == 1
    assert found["summary"]["links"] == run.summary["links"]
    assert found["events"] == run.events != []
    assert found["manifest"]["seed"] == 3


def check_states(frame, run):
    assert len(frame) == sum(len(trace.round) for trace in traces(run))
    for trace in traces(run):
        rows = frame[frame.agent == trace.name]
        assert_array_equal(rows[["round", "time"]], np.c_[trace.round, trace.time])
        assert_array_equal(rows[["x0", "x1"]], trace.state)
        if "faulty" in rows:
            assert set(rows.faulty) == {trace.name == "</script>"}
            for name in METRICS:
                assert_array_equal(rows[f"metrics.{name}"], metric(trace, name))


def check_weights(frame, run):
    assert len(frame) == sum(trace.weights.size for trace in traces(run))
    for trace in traces(run):
        for column, sender in enumerate(trace.senders):
            rows = frame[(frame.agent == trace.name) & (frame.neighbor == sender)]
            assert_array_equal(rows["round"], trace.round)
            assert_array_equal(rows.weight.astype(float), trace.weights[:, column])
            assert_array_equal(rows.age, trace.age[:, column])
            assert_array_equal(rows.usable, trace.usable[:, column])
            assert_array_equal(rows[["y0", "y1"]].astype(float), trace.received[:, column])


def test_csv(run, tmp_path):
    path = marcnet.export(run, tmp_path / "run.csv")
    check_states(pd.read_csv(path, engine="pyarrow"), run)


def test_parquet(run, tmp_path, monkeypatch):
    monkeypatch.setattr("marcnet.exports.parquet._GROUP_NUMBERS", 100)
    path = marcnet.export(run, tmp_path / "run.parquet")
    frame = pd.read_parquet(path)
    check_states(frame, run)
    lists = ["neighbor", "weight", "age", "usable", "y0", "y1"]
    check_weights(frame.explode(lists).dropna(subset="neighbor"), run)
    check_description(pq.read_metadata(path).metadata[b"marcnet"], run)


@pytest.mark.parametrize("room", [0, 2**20])
def test_mat(run, tmp_path, monkeypatch, room):
    monkeypatch.setattr("marcnet.records.scratch._ROOM", room)
    monkeypatch.setattr("marcnet.exports.mat._BATCH_NUMBERS", room)
    found = loadmat(marcnet.export(run, tmp_path / "run.mat"))

    def words(cells):
        return [cell.item() for cell in cells.ravel()]

    assert words(found["names"]) == list(run.names)
    assert words(found["metric_names"]) == METRICS
    for number, trace in enumerate(traces(run), 1):
        agent = found[f"agent_{number}"][0, 0]
        assert (agent["name"].item(), *words(agent["senders"])) == (trace.name, *trace.senders)
        for name in ("round", "time", "present"):
            assert_array_equal(agent[name][:, 0], getattr(trace, name))
        for name in ("state", "weights", "received", "age", "usable"):
            assert_array_equal(agent[name], getattr(trace, name))
        assert_array_equal(agent["metrics"].T, [metric(trace, name) for name in METRICS])
    links, events = found["links"][0, 0], found["events"][0, 0]
    assert links["lost"][:, 0].tolist() == [link["lost"] for link in run.summary["links"]]
    assert words(events["kind"]) == ["down"]
    check_description(found["marcnet"].item(), run)


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave: apt-get install octave")
def test_mat_in_octave(write, workdir):
    names = ["Zoë", "a", "東京", "🚗 2"]
    edges = json.dumps([[name, "a"] for name in names if name != "a"], ensure_ascii=False)
    run = marcnet.sim(write(f"run = {{ mode = 'lockstep', rounds = 3 }}\ngraph.edges = {edges}"))
    path = marcnet.export(run, workdir / "run.mat")
    script = """load run.mat; about = jsondecode(marcnet);
        disp(jsonencode({names, agent_2.senders, about.manifest.topology.graph.names}));
        printf("%.17g ", agent_2.state)"""
    octave = subprocess.run(["octave-cli", "--eval", script], capture_output=True, encoding="utf-8")
    assert octave.returncode == 0, octave.stderr
    texts, states = octave.stdout.splitlines()
    assert json.loads(texts) == [names, ["Zoë", "東京", "🚗 2"], names]
    assert list(map(float, states.split())) == run.agent("a").state[:, 0].tolist()
    assert [cell.item() for cell in loadmat(path)["names"].ravel()] == names


def test_mcap(run, tmp_path, monkeypatch):
    monkeypatch.setattr("marcnet.exports.mcap._BATCH_NUMBERS", 100)
    topics = defaultdict(list)
    with marcnet.export(run, tmp_path / "run.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        for schema, channel, message in reader.iter_messages():
            topics[channel.topic].append(row := json.loads(message.data))
            assert message.log_time == round(row["time"] * 1e9)
            assert set(json.loads(schema.data)["properties"]) == set(row)
        check_description(next(reader.iter_metadata()).metadata["json"], run)
    assert topics.pop("/events") == run.events
    rows = [
        {"agent": unquote(topic.split("/")[2]), **row} for topic in topics for row in topics[topic]
    ]
    heard = [
        {"agent": row["agent"], "round": row["round"], "neighbor": name, **fields}
        for row in rows
        for name, fields in row.pop("neighbors", {}).items()
    ]
    check_states(pd.json_normalize(rows), run)
    check_weights(pd.DataFrame(heard), run)


def test_dataframes(run):
    check_states(marcnet.dataframe(run.folder), run)
    check_weights(marcnet.dataframe(run, "weights"), run)
    assert marcnet.dataframe(run, "links").to_dict("records") == run.summary["links"]
    assert marcnet.dataframe(run, "events").to_dict("records") == run.events
    with pytest.raises(InputError, match="did you mean 'weights'"):
        marcnet.dataframe(run, "weight")


def test_a_run_that_recorded_nothing_exports_no_rows(whole, tmp_path):
    run = cut_short(whole, tmp_path / "cut", 0)
    paths = {format: marcnet.export(run, tmp_path / f"run.{format}") for format in FORMATS}
    for frame in (pd.read_csv(paths["csv"]), pd.read_parquet(paths["parquet"])):
        assert (len(frame), *frame.columns[:4]) == (0, "agent", "round", "time", "x0")
    assert marcnet.dataframe(run).empty
    assert "agent_1" not in loadmat(paths["mat"])
    with paths["mcap"].open("rb") as file:
        assert not list(make_reader(file).iter_messages())


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_export_leaves_the_old_file(whole, cli, workdir, format):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    (workdir / "out").mkdir()
    (old := workdir / "out" / f"run.{format}").write_text("precious")
    command = cli("export", whole.folder, "--out", old, preexec_fn=little_room)
    assert (command.status, "Traceback" in command.stderr) == (1, False)
    assert f"cannot write {old}" in command.stderr
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "precious")


def test_bad_input_is_refused(whole, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="belongs to the run"):
        marcnet.export(whole, whole.folder / "run.json", "csv")
    with pytest.raises(InputError, match="is a folder"):
        marcnet.export(whole, tmp_path, "csv")
    with pytest.raises(InputError, match="has no suffix"):
        marcnet.export(whole, tmp_path / "run")
    monkeypatch.setattr("marcnet.exports.mat._MOST_BYTES", 1000)
    with pytest.raises(InputError, match="export to parquet"):
        marcnet.export(whole, tmp_path / "run.mat")
    monkeypatch.setitem(sys.modules, "mcap", None)
    with pytest.raises(InputError, match=r'pip install "\.\[export\]"'):
        marcnet.export(whole, tmp_path / "run.mcap")
    assert not list(tmp_path.iterdir())

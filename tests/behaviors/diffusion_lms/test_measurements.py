"""The user's own measurements: from a file, or from a live sensor."""

import re
import tomllib

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import marcnet
from bench.lms_motes import worst_error
from marcnet.behaviors.diffusion_lms.columns import Columns
from marcnet.behaviors.diffusion_lms.measurements import load_recording
from tests.commands import SHARED

MOTES = SHARED / "data" / "sensors" / "intel_lab_two_failing_motes.txt"
LAW = "defaults.behavior"

CLEAN = "time,agent,value\n0,1,20.5\n0,2,21\n60,1,\n60,2,-1.25\n120,1,22\n"
SWAPPED = "1,0,20.5\n2,0,21\n2,60,-1.25\n1,120,22\n"
SPELLINGS = {
    "no header": CLEAN.partition("\n")[2],
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "title and empty rows": "Greenhouse log,,\n,,\n" + CLEAN + ",,\n",
    "NaN for a gap": CLEAN.replace("60,1,\n", "60,1,NaN\n"),
    "no row for a gap": CLEAN.replace("60,1,\n", ""),
    "joined files": CLEAN.replace("60,1,", "time,agent,value\n60,1,"),
    "names as floats": CLEAN.replace(",1,", ",1.0,").replace(",2,", ",2.0,"),
    "units, in any order": (
        "Node,Value (°C),Time [s]\n1,22,120\n2,-1.25,60\n2,21,0\n1,20.5,0\n1,#N/A,60\n"
    ),
    "dates": (
        "date,time,sensor,reading\n2024-02-28,23:59:00,1,20.5\n2024-02-28,23:59:00,2,21\n"
        "2024-02-29,00:00:00,2,-1.25\n2024-02-29,00:01:00,1,22\n"
    ),
    "a column of remarks": CLEAN.replace("value", "value,note").replace("21\n", "21,checked\n"),
    "a header in a remark": "# Node, Time, Value (C)\n" + SWAPPED,
    "a remark below a title": "Greenhouse log\n# node time value\n" + SWAPPED.replace(",", " "),
    "a sentence in a remark": "# the value of each sensor over time\n" + CLEAN.partition("\n")[2],
    "an id": "id,time,agent,value\n1,0,1,20.5\n2,0,2,21\n3,60,2,-1.25\n4,120,1,22\n",
    "pandas twice": "Unnamed: 0,time,agent,value\n0,0,1,20.5\n1,0,2,21\n2,60,2,-1.25\n3,120,1,22\n",
    "a column for each agent": "time,1,2\n0,20.5,21\n60,,-1.25\n120,22,\n",
    "the same below a remark": "# sensor log May\ntime,1,2\n0,20.5,21\n60,,-1.25\n120,22,\n",
    "the same with notes": "Log\n;Time [s];2;1;note\n0;0;21;20,5;ok\n1;60;-1,25;NaN;\n2;120;;22;\n",
    "an index from pandas": (
        ",time,agent,value\n0,0,1,20.5\n1,0,2,21\n2,60,1,\n3,60,2,-1.25\n4,120,1,22\n"
    ),
}


def by_round(recording):
    return {
        name: [recording.rows(name, round)[:, 0].tolist() for round in range(recording.rounds)]
        for name in recording.agents
    }


@pytest.mark.parametrize("text", [CLEAN, *SPELLINGS.values()], ids=["clean", *SPELLINGS])
def test_every_spelling_gives_the_same_readings(write, text):
    recording = load_recording(write(text, "log.csv"), interval=60)
    assert by_round(recording) == {"1": [[20.5], [], [22]], "2": [[21], [-1.25], []]}
    assert recording.length == 1


def test_columns_and_dates_can_be_spelled_out(write):
    path = write("when,who,humidity,heat\n01/02/2024,a,40,7\n02/02/2024,a,41,8\n", "log.csv")
    recording = load_recording(path, Columns("when", "who", "heat"), "%d/%m/%Y", 86400)
    assert by_round(recording) == {"a": [[7], [8]]}


def test_a_round_is_the_usual_time_between_readings_despite_jitter(write):
    path = write("0,a,1\n10.3,a,2\n19.8,a,3\n29.8,a,4\n39.8,a,5\n", "log.csv")
    assert by_round(load_recording(path)) == {"a": [[1], [2], [3], [4], [5]]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "no rows below it"),
        ("0,a,warm", "line 2 .*'warm' is not a plain number"),
        ("0,a,1,5", "line 2 .*decimal comma"),
        ('0,a,"1,234"', "line 2 .*decimals or thousands"),
        ("01/02/2024,a,1", "line 2 .*time_format"),
        ("0,a,1\n2024-01-01,a,1", "line 3 .*above it is a number"),
        ("0,a,1\n1,A,1", "line 3 .*one spelling"),
        ("0,a,1\n1,a.,1", "line 3 .*one spelling"),
        ("0,,1", "line 2 .*names no agent"),
        ("0,a,\n1,a,", "no row has a value"),
        ("0,a,1\n1,a,1\n2,a,1\n1700000000,a,1", "stray time"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(write, rows, message):
    with pytest.raises(marcnet.InputError, match=f"log.csv: .*{message}"):
        load_recording(write(f"time,agent,value\n{rows}\n", "log.csv"))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("# Node, Time, Heat C\n1, 0, 20\n1, 1, 21\n", '{ value = "Heat C" }'),
        ("id,time,mote no,value\n7,0,1,20\n8,1,1,21\n", '{ agent = "mote no" }'),
        ("time,id,heat\n0,1,20\n1,1,21\n", '{ agent = "id", value = "heat" }'),
        ("who,when,heat\n1,0,20\n1,1,21\n", '{ time = "when", agent = "who", value = "heat" }'),
        ("time,agent,value,battery\n0,1,20,97\n1,1,21,96\n", "{ regressors = [] }"),
        (
            "Node,Time UTC,Heat C,Notes\n"
            "1,2024-05-01T10:00:00,20,\n1,2024-05-01T10:01:00,21,retry\n",
            '{ time = "Time UTC", value = "Heat C" }',
        ),
    ],
)
def test_the_columns_that_a_refusal_advises_settle_it(write, text, advice):
    with pytest.raises(marcnet.InputError, match=re.escape(f"columns = {advice}")):
        load_recording(path := write(text, "log.csv"))
    recording = load_recording(path, msgspec.convert(tomllib.loads(f"c = {advice}")["c"], Columns))
    assert (by_round(recording), recording.length) == ({"1": [[20], [21]]}, 1)


@pytest.mark.parametrize(
    ("text", "advice", "mend"),
    [
        (
            '"time","node","value"\n"1",0,1,20\n"2",1,1,21\n',
            "first column holds row names",
            lambda text: "row," + text,
        ),
        (
            "# node time value C\n1 0 20\n1 1 21\n",
            "put commas between",
            lambda text: text.replace("node time ", "node, time, ").replace(" C", ""),
        ),
    ],
)
def test_the_edit_that_a_refusal_advises_mends_the_file(write, text, advice, mend):
    with pytest.raises(marcnet.InputError, match=advice):
        load_recording(write(text, "log.csv"))
    assert by_round(load_recording(write(mend(text), "mended.csv"))) == {"1": [[20], [21]]}


def test_a_column_is_a_regressor_where_it_is_declared_one(write):
    path = write("time,agent,value,load\n0,a,6,3\n", "log.csv")
    assert load_recording(path, Columns(regressors=("load",))).rows("a", 0).tolist() == [[6, 3]]
    for header in "", "time,agent,value,x1,x2\n":
        path = write(header + "0,a,6,3,4\n", f"log{len(header)}.csv")
        assert load_recording(path).rows("a", 0).tolist() == [[6, 3, 4]]


def test_a_regressor_that_starts_late_is_still_one(write):
    path = write("time,agent,value,x1,x2\n" + "0,a,6,,4\n" * 30 + "1,a,6,3,4\n", "log.csv")
    assert load_recording(path).rows("a", 1).tolist() == [[6, 3, 4]]


def test_the_line_says_what_a_run_leaves_out(write):
    rows = "".join(f"{3 * t + i},{t},{name},20\n" for t in range(5) for i, name in enumerate("abc"))
    recording = load_recording(write("id,time,agent,value\n" + rows, "log.csv"))
    whole = (
        'Read log.csv as measurements; header on line 1; time from column "time", agent from '
        'column "agent", value from column "value"; left out column "id"; 5 rounds of 1'
    )
    assert recording.reading() == recording.reading(5) == whole + "."
    assert recording.reading(3, ["a", "b"]) == (
        f"{whole}; left out 'c', not in the topology; "
        "left out 4 of 10 readings, since the run ends after 3 of the file's 5 rounds."
    )


@given(
    st.lists(st.lists(st.integers(-99, 99), min_size=3, max_size=3), min_size=2, max_size=5),
    st.permutations(["time", "agent", "value", "id"]),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from(["", "# "]),
)
def test_long_and_wide_logs_agree_in_any_order_of_columns(
    tmp_path_factory, values, order, mark, remark
):
    rows = [
        {"time": time, "agent": agent, "value": value, "id": 3 * time + agent}
        for time, row in enumerate(values)
        for agent, value in enumerate(row)
    ]
    long = [order, *([row[title] for title in order] for row in rows)]
    wide = [["time", 0, 1, 2], *([time, *row] for time, row in enumerate(values))]
    for table in long, wide:
        path = tmp_path_factory.mktemp("log") / "log.txt"
        path.write_text(remark + "".join(mark.join(map(str, row)) + "\n" for row in table))
        expected = {str(agent): [[row[agent]] for row in values] for agent in range(3)}
        assert by_round(load_recording(path)) == expected


@pytest.fixture
def pair(write):
    return write("""
        seed = 1
        run = { mode = "lockstep", rounds = 1000, deadline = 60 }
        graph = { edges = [["a", "b"]], directed = false }
        defaults.behavior.kind = "diffusion-lms"
    """)


def test_two_agents_learn_from_a_file_what_neither_measures_alone(pair, write):
    # Each has one regressor of w = (2, -3), and b misses every third reading.
    rows = [f"{t},a,2,1,0\n{t},b,{-6 if t % 3 else ''},0,2\n" for t in range(200)]
    file = write("time,agent,value,u,v\n" + "".join(rows), "log.csv")
    settings = {f"{LAW}.measurements": file, f"{LAW}.rule": "uniform"}
    real, simulated = marcnet.up(pair, settings), marcnet.sim(pair, settings)
    assert len(real.states) == 201  # the file ends the run
    np.testing.assert_allclose(real.states[-1], [[2, -3]] * 2, atol=1e-6)
    np.testing.assert_allclose(real.states, simulated.states, atol=1e-9)
    assert marcnet.replay(real).difference is None


def test_the_readings_said_to_be_left_out_are_those_that_change_nothing(pair, write):
    def last_state(spike_at):
        rows = [f"{t},{9 * (t == spike_at)},0\n" for t in range(6)]
        file = write("time,a,b\n" + "".join(rows), f"log{spike_at}.csv")
        assert "left out 6 of 12 readings" in load_recording(file).reading(3)
        return marcnet.sim(pair, {f"{LAW}.measurements": file, "run.rounds": 3}).states[-1]

    assert last_state(2).any() and not last_state(3).any()


def test_a_sweep_scores_a_file_as_a_single_run_does(pair, write):
    rows = [f"{t},{name},{(-1) ** t}\n" for t in range(100) for name in "ab"]
    settings = {f"{LAW}.measurements": write("".join(rows), "log.csv"), f"{LAW}.mu": 0.5}
    swept = marcnet.sweep(pair, 1, set=settings, workers=1).cells[0]["metrics"]
    assert swept == marcnet.sim(pair, settings).summary["metrics"]
    assert swept["rms_residual"] == pytest.approx(4 / 3)  # x swings between ±1/3


def test_an_agent_that_the_file_lacks_is_bad_input(pair, write, cli):
    write("0,a,1\n0,bb,2\n", "log.csv")
    command = cli("sim", pair, "--set", f"{LAW}.measurements=log.csv")
    assert command.status == 2
    assert "no row for 'b'" in command.stderr and "bb" in command.stderr


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_a_live_sensor_may_skip_or_fail_a_reading(pair, write, command):
    write("def read(name, time): return [7.0, None, float('nan')][round(time) % 3]", "probe.py")
    run = command(pair, {f"{LAW}.sensor": "probe.py:read", "run.rounds": 200})
    np.testing.assert_allclose(run.states[-1], 7, atol=1e-6)


def test_a_live_sensor_may_give_regressors(pair, write):
    write("def read(name, time): return 2 - 3 * (-1) ** time, [1, (-1) ** time]", "probe.py")
    run = marcnet.sim(pair, {f"{LAW}.sensor": "probe.py:read", f"{LAW}.length": 2})
    np.testing.assert_allclose(run.states[-1], [[2, -3]] * 2, atol=1e-6)
    wrong = marcnet.sim(pair, {f"{LAW}.sensor": "probe.py:read"})
    assert "with length = 1 it must return" in wrong.outcome.fates["a"].error


@pytest.mark.skipif(not MOTES.exists(), reason="needs the Intel Lab slice in ../shared")
def test_two_failing_motes_are_held_near_the_healthy_ones():
    assert worst_error(MOTES, {}) < 1.5
    assert worst_error(MOTES, {"rule": "uniform"}) > 12

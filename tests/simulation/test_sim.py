import numpy as np
import pytest

import marcnet
from tests.commands import FIG1

ROUGH = {"run.rounds": 120, "links.loss": 0.2, "links.jitter": 0.01, "agents.5.rate": 70}


def test_a_seed_gives_one_async_run_and_another_seed_another(workdir):
    first, again, other = (marcnet.sim(FIG1, ROUGH | {"seed": seed}) for seed in (1, 1, 2))
    assert np.array_equal(first.states, again.states)
    assert not np.array_equal(first.states, other.states)


def test_each_agent_keeps_its_own_rate_and_no_message_goes_uncounted(workdir):
    run = marcnet.sim(FIG1, {"run.duration": 1, "agents.5.rate": 50, "links.loss": 0.3})
    assert np.diff(run.agent(5).time[1:]) == pytest.approx(1 / 50)
    assert (run.agent(5).round[-1], run.agent(6).round[-1]) == (50, 200)
    links = {(link["from"], link["to"]): link for link in run.summary["links"]}
    slow, quick = links["5", "6"], links["8", "5"]
    assert slow["received"] + slow["lost"] in (50, 51)
    assert quick["received"] + quick["lost"] in range(197, 202)
    assert quick["superseded"] > 60
    assert slow["mean_age"] > 2 > quick["mean_age"]


def test_a_simulation_has_the_summary_of_a_real_run(cli):
    real, virtual = (
        cli(each, FIG1, "--set", "run.rounds=5", "--json").json for each in ("up", "sim")
    )
    assert real.keys() == virtual.keys()
    assert real["agents"]["3"].keys() == virtual["agents"]["3"].keys()
    assert real["links"][0].keys() == virtual["links"][0].keys()


@pytest.mark.parametrize("mode", ["lockstep", "async"])
def test_scheduled_events_act_and_are_logged(write, mode):
    path = write(f"""
        run = {{ mode = "{mode}", rate = 100, rounds = 300, expiry = 5 }}
        graph = {{ edges = [["a", "b"], ["b", "c"], ["c", "d"]], directed = false }}
        defaults.behavior = "average"
        agents = {{ a.initial = 0, b.initial = 0, c.initial = 1, d.initial = 1 }}
        events = [
            {{ round = 0, partition = [["a", "b"]] }},
            {{ time = 0.5, heal = true }},
            {{ round = 100, leave = "d" }},
            {{ round = 150, join = "d" }},
            {{ round = 200, restart = "a" }},
        ]
    """)
    run = marcnet.sim(path)
    assert run.states[45, :, 0].tolist() == [0, 0, 1, 1]
    assert np.ptp(run.states[95]) < 0.01
    assert run.agent("c").usable[[99, 120, 160], 1].tolist() == [True, False, True]
    assert abs(run.agent("a").state[200] - run.agent("a").state[199]) > 0.1
    assert run.summary["agreed"]
    kinds = [event["kind"] for event in run.events]
    assert kinds == ["down", "down", "up", "up", "leave", "join", "restart"]


def test_a_law_that_diverges_has_not_agreed_and_its_figures_are_null(write, cli):
    write(
        """
        import marcnet

        class Explode(marcnet.Behavior):
            def step(self, state, inbox):
                return state * 1e200
        """,
        "law.py",
    )
    settings = ["--set", "defaults.behavior=law.py:Explode", "--set", "run.rounds=5"]
    result = cli("sim", FIG1, *settings, "--json")
    assert (result.status, result.json["agreed"], result.json["spread"]) == (0, False, None)


@pytest.mark.parametrize("runtime", ["up", "sim"])
def test_one_line_warns_when_the_honest_agents_are_not_rooted(write, cli, runtime):
    result = cli(runtime, write("run.rounds = 2\ngraph.edges = [[0, 2], [1, 2]]"))
    assert result.status == 0
    assert result.stderr.count("warning") == 1 and "not rooted" in result.stderr


@pytest.mark.parametrize("command", [["up"], ["sim"], ["sweep", "--trials", "2"]])
def test_a_run_begins_by_saying_how_its_graph_was_read_and_which_f_holds(write, cli, command):
    edges = "".join(f"{a},{b},Undirected,x\n" for a in range(5) for b in range(a))
    write("Source,Target,Type,Label\n" + edges, "k5.csv")
    result = cli(*command, write('run.rounds = 2\ngraph.file = "k5.csv"'), "--json")
    read, law = result.stderr.splitlines()
    assert read.startswith("marcnet: Read k5.csv as") and "undirected" in read
    assert law.startswith("marcnet: trust: f = 1, from the graph")
    if "sweep" not in command:
        assert result.json["setup"] == [line.removeprefix("marcnet: ") for line in (read, law)]


@pytest.mark.parametrize("command", ["check", "sim"])
def test_readings_that_a_run_leaves_out_are_announced(write, cli, command):
    rows = "".join(f"{time},{name},20\n" for time in range(5) for name in "abc")
    write("time,agent,value\n" + rows, "heat.csv")
    path = write("""
        run = { mode = "lockstep", rounds = 2 }
        graph.edges = [["a", "b"], ["b", "a"]]
        defaults.behavior = { kind = "diffusion-lms", measurements = "heat.csv" }
    """)
    result = cli(command, path)
    said = result.stdout + result.stderr
    assert "left out 'c', not in the topology; left out 6 of 10 readings" in said


TROUBLE = """
    import marcnet

    class Interrupted(marcnet.Behavior):
        def step(self, state, inbox):
            if self.round == 9:
                raise KeyboardInterrupt
            return state + 1

    class NoResults(Interrupted):
        def results(self):
            return 1 / 0
"""


def test_an_interrupted_step_is_not_logged(write):
    law = write(TROUBLE, "law.py")
    run = marcnet.sim(FIG1, {"run.mode": "lockstep", "agents.5.behavior": f"{law}:Interrupted"})
    assert run.summary["interrupted"]
    assert run.agent(5).round[-1] == 8


def test_results_that_raise_cost_no_record(write):
    law = write(TROUBLE, "law.py")
    run = marcnet.sim(FIG1, {"run.rounds": 5, "agents.5.behavior": f"{law}:NoResults"})
    assert run.failed and "ZeroDivisionError" in run.summary["agents"]["5"]["error"]
    assert run.agent(5).round[-1] == 5

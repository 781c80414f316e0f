import numpy as np
import pytest

import marcnet
from tests.commands import FIG1

ROUGH = {"run.rounds": 100, "links.loss": 0.2, "links.jitter": 0.01, "agents.5.rate": 120}


def test_a_real_async_run_replays_and_a_planted_difference_is_found(workdir, cli):
    run = marcnet.up(FIG1, ROUGH)
    result = cli("replay", run.folder, "--json")
    assert (result.status, result.json["difference"], result.json["steps"]) == (0, None, 1000)

    state = run.agent(7).state[40]
    log = run.folder / "logs" / f"{run.names.index('7'):06d}-0000.log"
    log.write_bytes(log.read_bytes().replace(state.tobytes(), (state + 1e-6).tobytes()))
    result = cli("replay", run.folder)
    assert result.status == 1
    assert "agent 7, round 40" in result.stdout


def test_another_law_is_shown_the_same_messages(workdir):
    run = marcnet.sim(FIG1, ROUGH)
    assert marcnet.replay(run).difference is None
    other = marcnet.replay(run, "average")
    was, now = run.agent(6), other.run.agent(6)
    assert np.array_equal(was.received, now.received, equal_nan=True)
    heard = np.nansum(now.received[1:], axis=1)
    mean = (now.state[:-1] + heard) / (1 + now.usable[1:].sum(axis=1, keepdims=True))
    assert now.state[1:] == pytest.approx(mean, abs=0.0100001)  # the process noise
    assert other.difference.round == 1
    assert other.run.summary["links"] == run.summary["links"]


def test_a_thinned_log_is_refused(workdir):
    with pytest.raises(marcnet.InputError, match="record_every"):
        marcnet.replay(marcnet.sim(FIG1, ROUGH | {"run.record_every": 2}))


@pytest.mark.parametrize("runtime", [marcnet.sim, marcnet.up])
def test_logs_that_are_missing_or_cut_short_do_not_pass(workdir, cli, runtime):
    run = runtime(FIG1, ROUGH)
    logs = sorted(run.folder.glob("logs/*"))
    whole = logs[-1].read_bytes()
    for kept in (len(whole) // 2, len(whole) - 1):
        logs[-1].write_bytes(whole[:kept])
        result = cli("replay", run.folder)
        assert result.status == 1 and "cut short" in result.stdout
    logs[-1].unlink()
    assert marcnet.replay(run.folder).difference.error == "its log is missing"
    for log in logs[:-1]:
        log.unlink()
    with pytest.raises(marcnet.InputError, match="nothing to replay"):
        marcnet.replay(run.folder)


@pytest.mark.parametrize("batch_safe", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "part"),
    [
        ("state", "state + 1e-6", "message"),
        ("state", "None", "message's receivers"),
        ("None", "state", "message's receivers"),
        ("Message(state, x=state)", "Message(state, x=2 * state)", "field 'x'"),
        ("Message(state, x=state)", "state", "field 'x'"),
        ("state", "Message(state + 0)", None),
    ],
)
def test_a_changed_message_is_found(write, batch_safe, before, after, part):
    def save(message):
        law = f"""
            from marcnet import Message
            from marcnet.behaviors.average import Average

            class Law(Average):
                batch_safe = {batch_safe}

                def message(self, state):
                    return {message} if self.round == 5 else Message(state, x=state)
        """
        return write(law, "law.py")

    run = marcnet.sim(FIG1, {"run.rounds": 9, "defaults.behavior": f"{save(before)}:Law"})
    assert marcnet.replay(run).difference is None
    save(after)
    found = marcnet.replay(run).difference
    assert (found and (found.round, found.part)) == (part and (5, part))

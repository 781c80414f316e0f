"""`marcnet.start`: a run in the caller's own event loop."""

import asyncio
import os
import sys
import threading
from pathlib import Path

import psutil
import pytest

import marcnet
from tests.commands import booted, is_alive

ENDLESS = {"run.rate": 200, "run.rounds": 10**9}
HOLD = "def step(self, state, inbox): return state"


def pids(folder):
    return [agent["pid"] for agent in booted(folder).values()]


async def test_progress_leads_to_the_run(four):
    async with marcnet.start(four, {"run.rate": 100}) as live:
        seen = [progress async for progress in live]
        run = await live.wait()
    rounds = [progress.round for progress in seen]
    assert rounds == sorted(rounds) and rounds[-1] == 100
    assert seen[-1].stages == dict.fromkeys("0123", "finished")
    assert run.folder == live.folder and run.summary["agreed"] and not run.summary["interrupted"]


async def test_two_runs_share_one_loop_and_each_keeps_its_own_code(four, law):
    body = f"{HOLD}\ndef metrics(self): return {{'y': 0}}\n"
    body += "@classmethod\ndef summarize(cls, *_): return {'x': X}"
    async with marcnet.start(four, law(body, "X = 1") | ENDLESS) as first:
        async with marcnet.start(four, law(body, "X = 2")) as second:
            assert (await second.wait()).summary["metrics"] == {"x": 2}
        assert all(map(is_alive, pids(first.folder)))
    assert (await first.wait()).summary["metrics"] == {"x": 1}


async def test_the_loop_turns_while_plug_ins_load_and_while_a_run_is_summed_up(four, law):
    # Each waits for the loop's answer, so it would hang if it ran in the loop's own thread.
    wait = """
        def ask(what):
            open(what, "w").close()
            while not os.path.exists(f"{what}-answered"):
                time.sleep(0.01)
        ask("import")
    """
    summarize = "@classmethod\ndef summarize(cls, *_): return ask('summary') or {}"
    settings = law(f"{HOLD}\ndef metrics(self): return {{'x': 1}}\n{summarize}", wait)

    async def answer():
        for what in ("import", "summary"):
            while not Path(what).exists():
                await asyncio.sleep(0.01)
            Path(f"{what}-answered").touch()

    async with asyncio.TaskGroup() as group:
        group.create_task(answer())
        async with marcnet.start(four, settings) as live:
            assert not (await live.wait()).failed


@pytest.mark.parametrize("how", ["leave", "raise", "cancel"])
async def test_however_the_block_ends_no_agent_is_left_and_the_run_is_readable(four, law, how):
    hangs = law("def step(self, x, inbox): return time.sleep(1e6) if self.round == 9 else x")
    settings, under_way = (
        ENDLESS | {"agents.3.behavior": hangs["defaults.behavior"]},
        asyncio.Event(),
    )

    async def watch():
        async with marcnet.start(four, settings, "run") as live:
            async for progress in live:
                if progress.round >= 9:
                    break
            under_way.set()
            if how == "raise":
                raise KeyError
            if how == "cancel":
                await live.wait()

    task = asyncio.create_task(watch())
    await under_way.wait()
    if how == "cancel":
        task.cancel()
    (result,) = await asyncio.gather(task, return_exceptions=True)
    assert (
        type(result)
        is {"leave": type(None), "raise": KeyError, "cancel": asyncio.CancelledError}[how]
    )
    assert not any(map(is_alive, pids("run")))
    summary = marcnet.load("run").summary
    assert summary["interrupted"] and summary["agents"]["0"]["rounds"] >= 9
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_cancelling_during_the_boot_leaves_a_readable_run_and_no_process(four, law):
    settings = law(f"{HOLD}\ndef setup(self, state): open('setting-up', 'w'); time.sleep(1e6)")
    before = set(psutil.Process().children(recursive=True))

    async def boot():
        async with marcnet.start(four, settings, "run"):
            pytest.fail("they never boot")

    task = asyncio.create_task(boot())
    while not Path("setting-up").exists():
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert set(psutil.Process().children(recursive=True)) <= before
    assert marcnet.load("run").summary["interrupted"]


async def test_a_mistake_is_raised_on_entering(four):
    with pytest.raises(marcnet.InputError, match="did you mean 'rounds'"):
        async with marcnet.start(four, {"run.ronds": 5}):
            pytest.fail("it started")


async def test_up_works_inside_a_running_loop_and_leaks_nothing(four):
    def held():
        return threading.active_count(), len(list(Path(f"/proc/{os.getpid()}/fd").iterdir()))

    marcnet.up(four)
    before = held() if sys.platform == "linux" else None
    assert marcnet.up(four).summary["agreed"]
    assert before is None or held() == before

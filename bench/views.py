"""Plots, the page and exports on a long run, and the cost of watching: python bench/views.py

The run has 100 agents that each hear five, and 100,000 rounds: a log of about 1.1 GB. Each job runs
in a new process. Exports also run on a quarter of the rounds, to show whether memory grows.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Browser, sync_playwright

TOPOLOGY = """
seed = 1
run.mode = "lockstep"
graph.generator = { kind = "hearing", n = 100, k = 5 }
links.noise = 0.01
defaults.behavior = "q-consensus"
faults = [{ fault = "random", count = 3 }, { fault = "constant", count = 3 }]
"""

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]

# Both clocks start after the imports.
READ = """
import sys, time, marcnet
run = marcnet.load(sys.argv[1])
began = time.perf_counter()
for block in run.blocks():
    pass
print(time.perf_counter() - began)
"""
PLOT = """
import sys, time, marcnet, marcnet.views.figures.choice
began = time.perf_counter()
marcnet.plot(sys.argv[1], out=sys.argv[1] + "/figures")
print(time.perf_counter() - began)
"""
LONG_TASKS = """
window.longest = 0;
new PerformanceObserver((list) => {
  for (const task of list.getEntries()) window.longest = Math.max(window.longest, task.duration);
}).observe({ type: "longtask" });
"""
SLIDE = """async () => {
  const began = performance.now();
  for (let step = 0; step < 20; step++) {
    slider.value = Math.floor((slider.max * step) / 20);
    slider.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - began) / 20;
}"""


def python(*words: object) -> tuple[str, float, float]:
    """What it printed, its seconds, and its peak memory in MB."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE, text=True)
    printed = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {words}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return printed, time.perf_counter() - began, peak


@contextmanager
def serving(*words: object) -> Iterator[tuple["subprocess.Popen[str]", str]]:
    command = [sys.executable, "-m", "marcnet", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as child:
        try:
            yield child, re.search(r"http://\S+", child.stderr.readline())[0]
        finally:
            child.terminate()


def plots(run: Path) -> None:
    size = sum(log.stat().st_size for log in (run / "logs").iterdir())
    times = [[python("-c", job, run) for job in (READ, PLOT)] for _ in range(5)]
    for what, seconds in (("work", lambda t: float(t[0])), ("whole process", lambda t: t[1])):
        read, plot = (median(map(seconds, column)) for column in zip(*times, strict=True))
        print(
            f"{what}: read and decode {size / 1e6:.0f} MB in {read:.2f} s, "
            f"plot every figure in {plot:.2f} s: {plot / read:.1f}× (under 10× is wanted)"
        )


def page(browser: Browser, run: Path) -> None:
    with serving("view", run, "--no-browser") as (_, url), browser.new_page() as tab:
        tab.add_init_script(LONG_TASKS)
        began = time.perf_counter()
        tab.goto(url)
        loading = tab.evaluate("() => { const was = longest; longest = 0; return was; }")
        tab.wait_for_selector("#mode.recorded", timeout=300_000)
        opened, step = time.perf_counter() - began, tab.evaluate(SLIDE)
        print(
            f"page: drawn in {opened:.1f} s; longest pause {loading:.0f} ms for the library and "
            f"{tab.evaluate('() => longest'):.0f} ms for the run; {step:.0f} ms for a slider step"
        )


def watching(browser: Browser, folder: Path) -> None:
    example = Path(__file__).parent.parent / "topologies" / "fig1.toml"
    words = ("up", example, "--json", "--set", "run.rounds=1600", "--out")
    alone = json.loads(python("-m", "marcnet", *words, folder / "alone")[0])
    with browser.new_page() as tab, serving(*words, folder / "watched", "--web") as (child, url):
        tab.goto(url)
        watched = json.load(child.stdout)
    for name, summary in (("alone", alone), ("watched", watched)):
        age = median(link["mean_age"] for link in summary["links"])
        print(f"{name}: {summary['rounds_per_second']:.1f} of 200 rounds/s, mean age {age:.3f}")


def stalling(browser: Browser, folder: Path) -> None:
    """Stop is pressed while the page's server is suspended for 30 s."""
    example = Path(__file__).parent.parent / "topologies" / "cars.toml"
    words = ("up", example, "--web", "--set", "run.duration=600", "--out", folder / "stalled")
    with browser.new_page() as tab, serving(*words) as (child, url):

        def seconds_until(*selectors: str) -> float:
            all_found = "all => all.every((selector) => document.querySelector(selector))"
            tab.wait_for_function(all_found, arg=selectors)
            return time.perf_counter() - began

        tab.goto(url)
        tab.wait_for_selector("#mode.live")
        children = psutil.Process(child.pid).children()
        (server,) = (each for each in children if "marcnet.views.web.companion" in each.cmdline())
        server.suspend()
        try:
            began = time.perf_counter()
            tab.keyboard.press("Escape")
            warned = seconds_until("#mode.disconnected", "#notices .danger + .danger code")
            tab.wait_for_timeout(1000 * (30 - warned))
        finally:
            server.resume()
        began = time.perf_counter()
        live, confirmed = seconds_until("#mode.live"), seconds_until("#notices .good")
    print(
        f"stalled server: warned after {warned:.1f} s; once it is back, live after {live:.1f} s "
        f"and the stop confirmed after {confirmed:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100_000)
    parser.add_argument(
        "--formats", nargs="*", default=["parquet", "mat"], help="csv and mcap take minutes"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (file := folder / "long.toml").write_text(TOPOLOGY)
        runs = {count: folder / str(count) for count in (arguments.rounds // 4, arguments.rounds)}
        for rounds, run in runs.items():
            python("-m", "marcnet", "sim", file, "--set", f"run.rounds={rounds}", "--out", run)
        plots(runs[arguments.rounds])
        with sync_playwright() as playwright:
            program = shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=program, args=QUIET)
            page(browser, runs[arguments.rounds])
            watching(browser, folder)
            stalling(browser, folder)
        for format in arguments.formats:
            for rounds, run in runs.items():
                out = folder / f"run.{format}"
                _, seconds, peak = python("-m", "marcnet", "export", run, "--out", out)
                size = out.stat().st_size / 1e6
                took = f"{size:.0f} MB in {seconds:.1f} s"
                print(f"{format}, {rounds:,} rounds: {took}, with {peak:.0f} MB of memory")
                out.unlink()


if __name__ == "__main__":
    main()

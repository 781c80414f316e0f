"""The user's code is read once for a run, and that text is what runs everywhere."""

import sys
from pathlib import Path

import pytest

import marcnet

GAINED = """
    def step(self, state, inbox): return state
    def metrics(self): return {"gain": gain()}
"""
IMPORTS = {
    "at the top": "from values import GAIN\ndef gain(): return GAIN",
    "in a function": "def gain():\n    import values\n    return values.GAIN",
    "by name": "import importlib\nV = importlib.import_module('values')\ndef gain(): return V.GAIN",
    "in a package": "import tools.inner\ndef gain(): return tools.inner.GAIN",
}
imports = pytest.mark.parametrize("above", IMPORTS.values(), ids=IMPORTS)


@pytest.fixture
def gained(law, write):
    def gained(folder, gain, above=IMPORTS["at the top"]):
        write(f"GAIN = {gain}", f"{folder}/values.py")
        write(f"GAIN = {gain}", f"{folder}/tools/numbers.py")
        write("from .numbers import GAIN", f"{folder}/tools/inner.py")
        return law(GAINED, above, name=f"{folder}/law.py")

    return gained


def gains(sweep):
    return [pytest.approx(cell["metrics"]["gain"]) for cell in sweep.cells]


@imports
@pytest.mark.parametrize("workers", [1, 2])
def test_two_laws_each_get_their_own_sibling(four, gained, write, above, workers):
    write("GAIN = 9", "values.py")  # beside the topology, which comes second
    laws = [gained(*each, above)["defaults.behavior"] for each in (("slow", 0.01), ("fast", 0.6))]
    sweep = marcnet.sweep(four, 4, {"defaults.behavior": laws}, workers=workers)
    assert gains(sweep) == [0.01, 0.6]


@imports
@pytest.mark.parametrize("runtime", [marcnet.sim, marcnet.up])
def test_the_next_run_in_one_interpreter_sees_an_edit(four, gained, above, runtime):
    for gain in (1, 2):
        assert runtime(four, gained("laws", gain, above)).summary["metrics"] == {"gain": gain}


def test_a_module_beside_the_topology_is_read_anew_too(four, gained):
    for gain in (1, 2):
        gained(".", gain)
        assert (
            marcnet.sim(four, {"defaults.behavior": "law:Law"}).summary["metrics"]["gain"] == gain
        )


@imports
@pytest.mark.parametrize("workers", [1, 2])
def test_saving_during_a_sweep_changes_nothing_and_bars_a_resume(four, gained, above, workers):
    settings, vary = gained("laws", 1, above), {"run.rounds": [1, 2, 3, 4, 5, 6]}

    def save(done, total):
        gained("laws", 2, above)

    sweep = marcnet.sweep(four, 2, vary, settings, "out", workers=workers, progress=save)
    assert gains(sweep) == [1] * 6
    with pytest.raises(marcnet.InputError, match="holds a sweep with other"):
        marcnet.sweep(four, 2, vary, settings, "out")
    gained("laws", 1, above)
    assert gains(marcnet.sweep(four, 2, vary, settings, "out")) == [1] * 6


def test_processes_run_the_text_that_was_checked(four, law):
    vandal = "open(__file__, 'w').write('raise SystemExit')\ndef gain(): return 3"
    assert marcnet.up(four, law(GAINED, vandal)).summary["metrics"] == {"gain": 3}


def test_a_data_file_that_changes_stops_a_sweep(four, law, write):
    write("1", "data.txt")
    settings = law(
        "data: Path = Path('data.txt')\ndef step(self, x, inbox): return x",
        "from pathlib import Path",
    )
    with pytest.raises(marcnet.RunError, match=r"data\.txt changed during the sweep"):
        marcnet.sweep(four, 2, set=settings, workers=1, progress=lambda *_: write("22", "data.txt"))


def test_a_run_keeps_digests_of_the_code_but_not_its_text(four, gained):
    run = marcnet.sim(four, gained("laws", 123456))
    assert {Path(path).name for path in run.manifest.code} == {"law.py", "values.py"}
    assert marcnet.load(run.folder).topology.code is None


def test_nothing_is_left_on_the_search_path(four, gained):
    before = list(sys.path)
    marcnet.sim(four, gained("laws", 1))
    assert sys.path == before and "values" not in sys.modules


def with_gain(gain):
    class Law(marcnet.Behavior):
        def step(self, state, inbox):
            return state

        def metrics(self):
            return {"gain": gain}

    return Law


def test_classes_that_have_no_file_run_everywhere_and_are_told_apart(four):
    vary = {"defaults.behavior": [with_gain(1), with_gain(2)]}
    assert gains(marcnet.sweep(four, 2, vary, out="out")) == [1, 2]
    assert marcnet.up(four, {"defaults.behavior": with_gain(3)}).summary["metrics"] == {"gain": 3}
    assert marcnet.sweep(
        four, 2, {"defaults.behavior": [with_gain(1), with_gain(2)]}, out="out"
    ).complete
    with pytest.raises(marcnet.InputError, match="holds a sweep with other"):
        marcnet.sweep(four, 2, {"defaults.behavior": [with_gain(1), with_gain(5)]}, out="out")

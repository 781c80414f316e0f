import zipfile

import pytest
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from marcnet.errors import InputError, RunError
from marcnet.fleet import wheels
from marcnet.fleet.wheels import Target, gather


@pytest.mark.parametrize(("minor", "glibc"), [(11, "2.36"), (13, "2.41")])
def test_the_set_resolves_for_a_pi_and_is_then_kept(laptop_folder, monkeypatch, minor, glibc):
    target = Target("aarch64", f"3.{minor}", glibc)
    paths = gather(target)
    found = {name: tags for name, _, _, tags in (parse_wheel_filename(p.name) for p in paths)}
    assert set(found) == {"pip", "cffi", "pycparser", *wheels.HOST_LIBRARIES}
    platforms = [f"manylinux_2_{glibc}_aarch64" for glibc in range(17, 37)]
    fitting = {
        *cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *compatible_tags((3, minor), platforms=platforms),
    }
    assert all(tags & fitting for tags in found.values())
    monkeypatch.delattr(wheels, "_download")
    assert gather(target) == paths


def test_an_offline_laptop_is_told_what_to_run_later(tmp_path, monkeypatch):
    monkeypatch.setenv("MARCNET_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(RunError, match=r"-m marcnet\.fleet\.wheels aarch64 3\.13 2\.41 gymnasium"):
        gather(Target("aarch64", "3.13", "2.41"), ["gymnasium"])
    assert not list((tmp_path / "wheels").iterdir())


@pytest.mark.parametrize("extra", ["Torch>=2", "--pre", "two words"])
def test_torch_and_nonsense_are_refused(extra):
    with pytest.raises(InputError):
        wheels.requirements([extra])


def make_wheel(folder, name, *requires):
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0"]
        lines += [f"Requires-Dist: {need}" for need in requires]
        wheel.writestr(f"{name}-1.0.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")


def test_markers_are_those_of_the_host_also_in_a_set_that_was_kept(tmp_path, monkeypatch):
    make_wheel(tmp_path, "law", 'arm; platform_machine == "armv9"', 'here; python_version < "3.99"')
    for name in ("arm", "here", "pip"):
        make_wheel(tmp_path, name)
    monkeypatch.setenv("MARCNET_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setattr(wheels, "HOST_LIBRARIES", {})
    for _ in range(2):
        paths = gather(Target("armv9", "3.99", "2.41"), ["law"])
        assert [path.name.split("-")[0] for path in paths] == ["arm", "law", "pip"]
        paths[0].unlink()

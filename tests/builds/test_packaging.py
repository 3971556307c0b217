"""Each way to get nanlasso is built, and run away from the checkout with no optional package."""

import os
import platform
import re
import shutil
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy
import threadpoolctl

import nanlasso

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PIP_INSTALL = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation")
#: For builds whose speed does not matter.
UNOPTIMISED = {"CFLAGS": "-O0"}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout"),
]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads ELF files")


@pytest.fixture(scope="module")
def wheel(run, tmp_path_factory):
    """pip clones the repository from its URL, and builds the wheel from that."""
    folder = tmp_path_factory.mktemp("wheel")
    options = ("--no-deps", "--no-build-isolation", "--no-cache-dir", "--wheel-dir", folder)
    run(sys.executable, "-m", "pip", "wheel", *options, f"git+{ROOT.as_uri()}")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def sdist(run, tmp_path_factory):
    """The sdist, unpacked."""
    folder, name = tmp_path_factory.mktemp("sdist"), f"nanlasso-{nanlasso.__version__}"
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", folder, ROOT)
    with tarfile.open(folder / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


@pytest.fixture(scope="module")
def installed(run, wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run(*PIP_INSTALL, "--no-compile", "--target", folder, wheel)
    return folder


@pytest.fixture
def main_job(run, tmp_path):
    """Run the main job with these packages, and return the folders that they came from."""
    bare = tmp_path / "bare"
    bare.mkdir()
    for module in (np, scipy):
        (bare / module.__name__).symlink_to(Path(module.__file__).parent)
    shutil.copy(threadpoolctl.__file__, bare)

    def main_job(folders, *packages):
        command = (sys.executable, "-S", "-W", "error", HERE / "main_job.py", *packages)
        output = run(*command, cwd=tmp_path, PYTHONPATH=os.pathsep.join(map(str, [bare, *folders])))
        return [Path(line).parent for line in output.splitlines()]

    return main_job


def test_the_wheel_from_a_git_url_runs(installed, main_job):
    assert main_job([installed], "nanlasso") == [installed / "nanlasso"]


def test_the_wheel_holds_declarations_and_no_build_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {Path(name).name for name in archive.namelist()}
    assert {"cython_api.pxd", "py.typed", "core.pyi"} <= names
    assert [name for name in names if name.endswith((".pyx", ".build", ".c", ".pyc"))] == []
    assert "translate.py" not in names


@on_linux
def test_the_wheel_passes_auditwheel(run, wheel):
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert re.search(r'consistent with the following platform tag: "(many|musl)linux_', report)


@on_linux
@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 instructions")
def test_newer_instructions_are_only_in_functions_chosen_at_load_time(run, installed):
    newer = re.compile(r"\t(v\w+|popcnt|lzcnt|pdep|pext|mulx|s[ah][lr]x|andn|round[sp][sd]) ")
    libraries = list(installed.rglob("*" + sysconfig.get_config_var("EXT_SUFFIX")))
    assert len(libraries) == len(list((ROOT / "src").rglob("*.pyx"))) + 1  # Cython's shared one
    for function in run("objdump", "-d", "--no-show-raw-insn", *libraries).split("\n\n"):
        name = function.strip().partition("\n")[0]
        assert re.search("arch_x86_64_v[34]", name) or not newer.search(function), name


def test_the_sdist_holds_the_very_files_that_built_the_wheel(run, sdist):
    committed = run("git", "ls-tree", "-r", "HEAD", cwd=ROOT).splitlines()
    hashes = {line.split("\t")[1]: line.split()[2] for line in committed}
    assert run("git", "hash-object", *hashes, cwd=sdist).split() == list(hashes.values())


def test_a_vendored_copy_works_alone_and_beside_an_installed_one(
    run, sdist, installed, main_job, tmp_path
):
    project, site, name = tmp_path / "project", tmp_path / "site", "host._vendor.nanlasso"
    shutil.copytree(HERE / "host", project)
    shutil.copytree(sdist / "src/nanlasso", project / "host/_vendor/nanlasso")
    run(*PIP_INSTALL, "--target", site, project, **UNOPTIMISED)
    vendored = site / "host/_vendor/nanlasso"
    assert not (site / "nanlasso").exists()
    assert main_job([site], name) == [vendored]
    assert main_job([site, installed], name, "nanlasso") == [vendored, installed / "nanlasso"]
    assert main_job([site, installed], "nanlasso", name) == [installed / "nanlasso", vendored]

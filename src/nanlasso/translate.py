"""Translate the kernels to C, for meson.build. This script is not installed.

    translate.py OUTPUT_FOLDER PACKAGE BOUNDSCHECK MODULE...

Run once for each module, Cython would spend most of its time on starting, on reading scipy's
1,600 declarations, and on another copy of its memoryview code. Here it does each of those once.
"""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import Cython
from Cython.Compiler import CmdLine, Main

SOURCE = Path(__file__).resolve().parent
#: The module that Cython writes to hold the code that the others share.
SHARED = "_kernels._cyutility"


def update(path: Path, text: str) -> None:
    """Write the file only if it changes, so that what depends on it is not built again."""
    if not path.exists() or path.read_text("utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def declare_blas(folder: Path) -> None:
    """Copy scipy's declarations of the routines that the kernels name, and its integer type."""
    sources = [*SOURCE.rglob("*.pyx"), *SOURCE.rglob("*.pxd")]
    words = {word for path in sources for word in re.findall(r"\w+", path.read_text("utf-8"))}
    linalg = Path(find_spec("scipy").origin).with_name("linalg")
    for name in ("cython_blas.pxd", "cython_lapack.pxd"):
        text = re.sub(
            r"(?m)^cdef [\w ]+ (\w+)\(.*\n",
            lambda routine: routine[0] * (routine[1] in words),
            (linalg / name).read_text("utf-8"),
        )
        update(folder / "scipy/linalg" / name, text)
    for package in ("scipy", "scipy/linalg"):
        update(folder / package / "__init__.pxd", "")
    # scipy built for ILP64 exports its BLAS integer type; every other build uses int.
    exported = "blas_int" in (linalg / "cython_blas.pxd").read_text("utf-8")
    line = "from scipy.linalg.cython_blas cimport" if exported else "ctypedef int"
    update(folder / "nanlasso_blas_int.pxd", f"{line} blas_int\n")


def is_current(output: Path, settings: Path) -> bool:
    """Whether the file is newer than the settings and than all that its depfile names."""
    if not output.exists():
        return False
    depfile = output.with_suffix(".c.dep")
    named = depfile.read_text().split("\\\n")[1:] if depfile.exists() else []
    inputs = [settings, *(Path(name.strip()) for name in named)]
    return all(path.exists() and path.stat().st_mtime < output.stat().st_mtime for path in inputs)


def main(folder: Path, package: str, boundscheck: str, modules: list[str]) -> None:
    arguments = [
        *("-3", "--fast-fail", "--depfile", f"--shared={package}.{SHARED}"),
        f"-I{folder / 'include'}",
        # Cython would guess module names from __init__.py files, which a host's folders may lack.
        f"-I{SOURCE.parents[package.count('.')]}",
        f"-Xboundscheck={boundscheck},initializedcheck={boundscheck}",
        "-Xwraparound=False,cdivision=True",
    ]
    declare_blas(folder / "include")
    update(settings := folder / "include/settings", repr([Cython.__version__, arguments]))
    for module in modules:
        if is_current(output := folder / f"{module}.c", settings):
            continue
        if module == SHARED:
            # The file's name becomes the module's.
            short = output.with_name(f"{module.rpartition('.')[2]}.c")
            subprocess.run([sys.executable, "-m", "cython", "--generate-shared", short], check=True)
            short.replace(output)
            continue
        source = SOURCE / f"{module.replace('.', '/')}.pyx"
        options, _ = CmdLine.parse_command_line([*arguments, f"-o{output}", str(source)])
        if Main.compile(str(source), options, f"{package}.{module}").num_errors:
            output.unlink(missing_ok=True)
            sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3], sys.argv[4:])

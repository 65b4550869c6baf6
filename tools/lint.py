"""Runs clang-format, clang-tidy, ruff and mypy over the project, or over the given files.

clang-tidy is slow, so a file that has passed is remembered by a hash of all that the result depends on.
The hash leaves out where the checkout is, so that clones share it.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE_FOLDERS = ["include", "src", "python", "tests", "bench", "examples", "tools"]
INCLUDE_FOLDERS = [ROOT, *(ROOT / folder for folder in SOURCE_FOLDERS)]
CLANG_TIDY = [
    "clang-tidy-19",
    "--quiet",
    "-p=build",
    "--extra-arg=-w",  # Warnings are the compiler's job.
]


def passes(command: list[str], files: list[Path]) -> bool:
    if not files:
        return True
    result = subprocess.run([*command, *files], cwd=ROOT, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    names = re.findall(r'^\s*#\s*include\s+["<]([^">]+)', file.read_text(), re.MULTILINE)
    candidates = (folder / name for name in names for folder in [file.parent, *INCLUDE_FOLDERS])
    return [candidate.resolve() for candidate in candidates if candidate.is_file()]


def with_includes(file: Path) -> list[Path]:
    found = [file]
    for known in found:
        found.extend(set(direct_includes(known)).difference(found))
    return sorted(found)


def tidy_passes(files: list[Path], cache: Path) -> bool:
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    version = subprocess.check_output([CLANG_TIDY[0], "--version"], text=True)
    settings = version + " ".join(CLANG_TIDY) + (ROOT / ".clang-tidy").read_text()
    cache.mkdir(parents=True, exist_ok=True)

    def file_passes(file: Path) -> bool:
        digest = hashlib.sha256((settings + commands[file].replace(str(ROOT), "")).encode())
        for dependency in with_includes(file):
            digest.update(dependency.read_bytes())
        marker = cache / digest.hexdigest()
        if not marker.exists() and passes(CLANG_TIDY, [file]):
            marker.touch()
        return marker.exists()

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(file_passes, [file for file in files if file in commands])))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT / folder for folder in SOURCE_FOLDERS])
    arguments = parser.parse_args()
    files = sorted(file.resolve() for path in arguments.paths for file in [path, *path.rglob("*")])
    cpp = [file for file in files if file.suffix in (".cpp", ".h")]
    python = [file for file in files if file.suffix in (".py", ".pyi")]
    # mypy takes a module's stub instead of the module.
    stubbed = {file.with_suffix(".py") for file in python if file.suffix == ".pyi"}
    typed = [file for file in python if file not in stubbed and not file.is_relative_to(ROOT / "tests")]
    module = [sys.executable, "-m"]

    checks: dict[str, Callable[[], bool]] = {
        "clang-format": lambda: passes(["clang-format-19", "--dry-run", "--Werror"], cpp),
        "ruff format": lambda: passes([*module, "ruff", "format", "--check", "--no-cache"], python),
        "ruff": lambda: passes([*module, "ruff", "check", "--no-cache"], python),
        "mypy": lambda: passes([*module, "mypy", f"--cache-dir={arguments.cache / 'mypy'}"], typed),
        "clang-tidy": lambda: tidy_passes(cpp, arguments.cache / "clang-tidy"),
    }
    failed = False
    for name, check in checks.items():
        passed = check()
        print(f"{name}: {'passed' if passed else 'FAILED'}", flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

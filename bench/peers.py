"""Gathers the peers' native libraries and headers, and builds a runner for each engine."""

import asyncio
import importlib.util
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# ONNX Runtime's wheel has the library but not its header. A newer library answers to an older header.
ONNX_RUNTIME_HEADERS = "onnxruntime-cpp ==1.24.2 *_cpu"


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise SystemExit(f"{name} is not installed: run ./dev bench")
    return Path(spec.origin).parent


async def install_from_conda_forge(package: str, prefix: Path) -> None:
    import rattler

    [records] = await rattler.Gateway().query(["conda-forge"], ["linux-64"], [package], recursive=False)
    await rattler.install(records[:1], prefix, show_progress=False)


def gather(folder: Path) -> None:
    """Links include/ENGINE and lib/ENGINE in `folder` to what the wheels hold."""
    headers = folder / "onnxruntime/include/onnxruntime/core/session"
    if not headers.exists():
        asyncio.run(install_from_conda_forge(ONNX_RUNTIME_HEADERS, folder / "onnxruntime"))
    [onnxruntime] = package_folder("onnxruntime").glob("capi/libonnxruntime.so.*")
    links = {
        "include/onnxruntime": headers,
        "include/openvino": package_folder("openvino") / "include",
        "include/tensorflow": package_folder("tensorflow") / "include",
        "lib/onnxruntime/libonnxruntime.so.1": onnxruntime,
        "lib/openvino": package_folder("openvino") / "libs",
        "lib/tensorflow": package_folder("tensorflow"),
    }
    for name, target in links.items():
        link = folder / name
        if link.resolve() != target.resolve():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target)


def build_runners(folder: Path, targets: list[str]) -> None:
    gather(folder)
    build = ROOT / "build"
    subprocess.run(["cmake", f"-DWEIR_BENCH_PEERS={folder}", build], stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["cmake", "--build", build, "--target", *targets], check=True)

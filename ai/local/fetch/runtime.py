"""conda-forge's build of llama.cpp, installed into a folder with no conda on the machine."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

import rattler
from rattler.exceptions import GatewayError, InstallerError, SolverError
from rattler.install import InstallerReporter

from ai.local.errors import CannotFetch
from ai.local.sources import Store

# The build that the flags were tried with, then any later one for a platform that lacks it.
_VERSIONS = ("==9222", ">9222")
_INDEX_SECONDS = 120


class _Reporter(InstallerReporter):
    def __init__(
        self, packages: list[rattler.RepoDataRecord], on_progress: Callable[[str, int], None]
    ) -> None:
        self._sizes = {package.name.normalized: package.size or 0 for package in packages}
        self._names: dict[int, str] = {}
        self._on_progress = on_progress

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        self._names[operation] = package_name
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._on_progress(self._names[download_idx], progress)

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        name = self._names[cache_entry]
        self._on_progress(name, self._sizes[name])


def packages(store: Store) -> list[rattler.RepoDataRecord]:
    try:
        return asyncio.run(asyncio.wait_for(_solve(_cache(store)), _INDEX_SECONDS))
    except (GatewayError, TimeoutError) as error:
        raise CannotFetch("conda-forge cannot be reached, so llama.cpp cannot be downloaded.") from error


async def _solve(cache: Path) -> list[rattler.RepoDataRecord]:
    gateway = rattler.Gateway(cache_dir=cache / "index")
    machine = rattler.VirtualPackage.detect()
    for version in _VERSIONS:
        spec = f"llama.cpp[version='{version}', build='cpu*']"
        try:
            return await rattler.solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=machine)
        except SolverError:
            continue
    raise CannotFetch("conda-forge has no build of llama.cpp for this kind of machine.")


def install(
    store: Store, packages: list[rattler.RepoDataRecord], on_progress: Callable[[str, int], None]
) -> None:
    # A run that was cut off leaves half a runtime. The packages that it finished are in the cache.
    shutil.rmtree(store.runtime, ignore_errors=True)
    installing = rattler.install(
        packages,
        target_prefix=store.runtime,
        cache_dir=_cache(store) / "packages",
        execute_link_scripts=False,
        reporter=_Reporter(packages, on_progress),  # type: ignore[abstract]  # The other hooks are optional.
    )
    try:
        asyncio.run(installing)
    except InstallerError as error:
        cause = str(error).partition("\n")[0]
        raise CannotFetch(f"llama.cpp could not be installed ({cause}). The next start goes on.") from error
    store.mark_runtime()
    shutil.rmtree(_cache(store), ignore_errors=True)


def _cache(store: Store) -> Path:
    return store.root / "cache"

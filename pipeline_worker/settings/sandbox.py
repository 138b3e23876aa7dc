"""How repository code is confined, and where its dependencies come from."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from pipeline_worker.settings.section import AnyCase, Section


def _folder_url(text: str) -> str:
    url = urlsplit(text.strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.query or url.fragment:
        raise ValueError("give an address such as https://packages.example.com/simple/")
    if "@" in url.netloc:
        raise ValueError(
            "put the credential in `username` and `password`, or `token`: jobs can see the address"
        )
    return url.geturl().rstrip("/") + "/"


FolderUrl = Annotated[str, AfterValidator(_folder_url)]


class PackageIndex(Section):
    url: FolderUrl = Field(description="Jobs may read what is at or below this address.")
    kind: Annotated[Literal["pypi", "npm", "go", "other"], AnyCase] = Field(
        "other", description="Whose tools to point at it. Projects name an `other` index themselves."
    )
    scope: str = Field("", pattern=r"^(@[\w.-]+)?$", description="Use an npm index only for this `@scope`.")
    username: str = Field("", description="The login for basic authentication.")
    password: SecretStr | None = Field(None, description="Sent with `username` as basic authentication.")
    token: SecretStr | None = Field(None, description="Sent as a bearer token.")
    downloads: list[FolderUrl] = Field(
        default=[], description="Other addresses that the index links to. They get no credential."
    )


class SandboxSettings(Section):
    mode: Annotated[Literal["auto", "bubblewrap", "no-execution"], AnyCase] = Field(
        "auto",
        description="`auto` executes nothing where bubblewrap cannot run; `bubblewrap` refuses to start.",
    )
    memory_mb: int = Field(4096, ge=64, description="Memory for one command and all that it starts.")
    processes: int = Field(2048, ge=16, description="Processes and threads for one command.")
    disk_mb: int = Field(10240, ge=1, description="Disk for one job: checkout, dependencies and /tmp.")
    output_mb: int = Field(64, ge=1, description="Output of one command.")
    change_mb: int = Field(50, ge=1, description="Total size of the files that one job changes.")
    git_cache_mb: int = Field(20480, ge=0, description="Disk for the git caches that no job is using.")
    spare_checkouts: int = Field(
        4, ge=0, description="Large repositories to keep a fresh checkout ready for."
    )
    toolchains: list[Path] = Field(
        default=[], description="More folders to mount read-only. Each one's `bin` goes first on PATH."
    )
    indexes: list[PackageIndex] = Field(default=[], description="Package indexes that jobs can always read.")
    setup_hosts: list[str] = Field(
        default=["*"], description="Public hosts that set-up may also reach; `*` is a wildcard."
    )
    setup_minutes: float = Field(15, gt=0, description="Time for one set-up.")
    setup_cache_mb: int = Field(
        10240, ge=0, description="Disk for all cached set-ups; 0 turns the cache off."
    )

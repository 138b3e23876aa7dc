"""The command lines that start a job's programs, under bubblewrap or unconfined."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pipeline_worker.sandbox.protocol import CHECKOUT, HOME, Command
from pipeline_worker.sandbox.toolchains import SYSTEM, Tools, interpreter
from pipeline_worker.settings.sandbox import SandboxSettings

_BRIDGE = Path(__file__).with_name("bridge.py")
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--die-with-parent"),
    *("--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--as-pid-1"),
)
# As process 1, this shell reaps orphans, and bubblewrap returns only once every process is gone.
_INIT = ("/bin/sh", "-c", '"$@"; exit $?', "sandbox")
_PUBLIC_IN_ETC = (
    *("alternatives", "ld.so.*", "localtime", "os-release", "protocols", "services", "mime.types", "fonts"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/ca-trust", "pki/tls/certs"),
    *("crypto-policies", "java*", "python3*", "maven/m2.conf", "maven/logging"),
)
_OWN_ETC = {
    "passwd": f"job:x:1000:1000::{HOME}:/bin/sh\n",
    "group": "job:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
# Applications and their settings are often kept here, among the system's programs.
_PRIVATE_IN_USR = [Path(top, name) for top in ("/usr", "/usr/local") for name in ("src", "etc", "var")]
_USERS_NETWORK = re.compile(r"(?i)(https?|no)_proxy|(pip|uv|npm_config)_\w+|ssl_cert_\w+|node_extra_ca_certs")
WHERE_GIT_WORKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
"""Git sets these for its aliases and hooks."""
# Our settings and credentials, and what would point git at another repository.
_WITHHELD = re.compile(
    r"(?i)PIPELINE_WORKER_\w*|(GH|GITHUB|GL|GITLAB)_\w*TOKEN|(ANTHROPIC|OPENAI)_API_KEY|(OLD)?PWD"
    f"|GIT_PREFIX|{'|'.join(WHERE_GIT_WORKS)}"
)
_ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "CI": "true",
    "NO_COLOR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    # By default, a host that the sandbox refuses costs minutes of retries.
    "PIP_RETRIES": "2",
    "npm_config_fetch_retry_mintimeout": "500",
    "npm_config_fetch_retry_factor": "2",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    # Python would trust stale bytecode after an edit that keeps a file's size and second.
    "PYTHONDONTWRITEBYTECODE": "1",
}


@dataclass(frozen=True)
class JobFolders:
    """Commands can write inside `checkout`, `home` and `tmp`, and see nothing else of `root`."""

    root: Path
    in_place: Path | None = None
    """The user's own folder, which then stands in for the checkout."""

    @property
    def checkout(self) -> Path:
        return self.in_place or self.root / "checkout"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    @property
    def index(self) -> Path:
        return self.root / "index"

    def create(self) -> None:
        for folder in (self.checkout, self.home, self.tmp, self.root / "etc"):
            folder.mkdir(exist_ok=True)
        for name, text in _OWN_ETC.items():
            (self.root / "etc" / name).write_text(text)


@dataclass(frozen=True)
class Extras:
    """What the sandbox itself adds to a command, such as a way to its proxy."""

    ports: dict[int, Path] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    """The host's files, by where the command sees them."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    tethered: bool = False
    """Whether something must see to it that the command ends when we are killed."""


class Unconfined:
    """The user's own code, run as the user, though still with a HOME and an environment of its own."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools

    def launch(self, command: Command, job: JobFolders, borrowed: Mapping[str, Path]) -> Launch:
        argv = [*_bridged(_BRIDGE, command.ports), *_INIT, *command.argv]
        env = _environment(self._tools, str(job.checkout), str(job.home)) | {"TMPDIR": str(job.tmp)}
        network = {name: value for name, value in os.environ.items() if _USERS_NETWORK.fullmatch(name)}
        return Launch(argv, network | env | dict(command.env))


class AsUser(Unconfined):
    """With the user's HOME and environment too, so that their tools and logins work as in their shell."""

    def launch(self, command: Command, job: JobFolders, borrowed: Mapping[str, Path]) -> Launch:
        own = super().launch(command, job, borrowed)
        users = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
        kept = {name: users[name] for name in ("HOME", "LANG", "TMPDIR") if name in users}
        env = users | own.env | kept
        if job.in_place and "UV_PROJECT_ENVIRONMENT" not in users:
            del env["UV_PROJECT_ENVIRONMENT"]
        return Launch(own.argv, env | dict(command.env), tethered=True)


class Bubblewrap:
    def __init__(self, program: str, tools: Tools, private: Sequence[Path], limits: SandboxSettings) -> None:
        self._tools = tools
        self._start = [program, *_ISOLATION, *_system()]
        self._tool_mounts = list(_tool_mounts(tools, private))
        self._shared_memory = str(limits.memory_mb << 18)
        prlimit, setsid = (shutil.which(name, path=os.defpath) or name for name in ("prlimit", "setsid"))
        self._limited = [
            *(setsid, prlimit, "--core=0", f"--nproc={limits.processes}", f"--fsize={limits.disk_mb << 20}"),
            # A backstop between two looks at real use. Runtimes map far more than they touch.
            f"--data={max(4 * limits.memory_mb, 4096) << 20}",
        ]

    def launch(self, command: Command, job: JobFolders, borrowed: Mapping[str, Path]) -> Launch:
        """`borrowed` maps places in the sandbox to the host's folders that are shown there, read-only."""
        sockets = {port: Path(f"/job/ports/{port}") for port in command.ports}
        shown = {
            **{str(path): path for path in command.mounts},
            **{f"/etc/{name}": job.root / "etc" / name for name in _OWN_ETC},
            **{str(sockets[port]): path for port, path in command.ports.items()},
            "/job/bridge.py": _BRIDGE,
            **borrowed,
        }
        argv = [*self._start, "--size", self._shared_memory, "--tmpfs", "/dev/shm"]
        # /tmp cannot be the job's own folder if we must mount things below it: the job could plant symlinks
        # where the mount points go.
        below_tmp = any(place.startswith("/tmp/") for place in (*shown, *map(str, self._tools.mounts)))
        argv += (
            ["--size", self._shared_memory, "--tmpfs", "/tmp"]
            if below_tmp
            else ["--bind", str(job.tmp), "/tmp"]
        )
        argv += [*self._tool_mounts, "--bind", str(job.tmp), "/job/tmp", "--bind", str(job.home), HOME]
        argv += ["--bind" if command.writable else "--ro-bind", str(job.checkout), CHECKOUT]
        for place, path in shown.items():
            argv += ["--ro-bind", str(path), place]
        argv += ["--remount-ro", "/dev", "--remount-ro", "/"]
        argv += ["--chdir", CHECKOUT, "--", *_INIT, *self._limited]
        if sockets:
            argv += [*_bridged(Path("/job/bridge.py"), sockets), "/bin/sh", "-c", 'exec "$@"', "sandbox"]
        env = _environment(self._tools, CHECKOUT, HOME) | {"TMPDIR": "/job/tmp", "USER": "job"}
        return Launch([*argv, *command.argv], env | dict(command.env))


def _environment(tools: Tools, checkout: str, home: str) -> dict[str, str]:
    # The project's own programs come first, as its set-up installed them.
    path = [f"{home}/venv/bin", *map(str, tools.path), f"{checkout}/node_modules/.bin"]
    own = {"HOME": home, "PATH": os.pathsep.join(path), "UV_PROJECT_ENVIRONMENT": f"{home}/venv"}
    return _ENVIRONMENT | tools.env | own


def _bridged(bridge: Path, ports: Mapping[int, Path]) -> list[str]:
    routes = [f"{port}={path}" for port, path in ports.items()]
    return [str(interpreter()), "-I", "-S", "-P", str(bridge), *routes, "--"] if routes else []


def _system() -> Iterator[str]:
    for folder in SYSTEM:
        if folder.is_symlink():
            yield from ("--symlink", str(folder.readlink()), str(folder))
        elif folder.is_dir():
            yield from ("--ro-bind", str(folder), str(folder))
    for pattern in _PUBLIC_IN_ETC:
        for path in Path("/etc").glob(pattern):
            yield from ("--ro-bind-try", str(path), str(path))
    yield from ("--proc", "/proc", "--dev", "/dev")


def _tool_mounts(tools: Tools, private: Sequence[Path]) -> Iterator[str]:
    """Mount the tools, and cover whatever is private inside the system's folders."""
    inside = {path for path in (*_PRIVATE_IN_USR, *private) if path.is_relative_to("/usr") and path.exists()}
    # A worker started in, say, /usr/local must not lose the programs there.
    inside -= {
        folder for each in ("/usr/bin", "/usr/lib", "/usr/local/bin") for folder in Path(each, "_").parents
    }
    covered = sorted(path for path in inside if inside.isdisjoint(path.parents))
    for path in covered:
        yield from ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path))
    for path in tools.mounts:
        if not path.is_relative_to("/usr") or any(path.is_relative_to(folder) for folder in covered):
            yield from ("--ro-bind-try", str(path), str(path))
    for path in filter(Path.is_dir, covered):
        yield from ("--remount-ro", str(path))

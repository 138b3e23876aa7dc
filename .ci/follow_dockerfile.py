"""Follows the Dockerfile as far as that can be done with no container engine, in a temporary folder.

The Python steps run for real, on the files that .dockerignore lets through, and the result must run the demo.
The steps that change the system are not run: apt is only asked whether it knows the packages.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pathspec import GitIgnoreSpec

REPOSITORY = Path(__file__).resolve().parents[1]
IMAGE_PATHS = re.compile(r"(?<![\w/])(?=/(src|opt|usr/local/bin|var/lib/pipeline-worker)\b)")


def instructions() -> list[list[str]]:
    text = re.sub(r"(?m)^#.*", "", (REPOSITORY / "Dockerfile").read_text()).replace("\\\n", " ")
    return [line.split(maxsplit=1) for line in text.splitlines() if line.strip()]


def gather_context(context: Path) -> None:
    """Of a .dockerignore that starts with `*`, which is the only kind that this reads."""
    lines = (REPOSITORY / ".dockerignore").read_text().splitlines()
    never = GitIgnoreSpec.from_lines(line for line in lines if line.startswith("**/"))
    for kept in (REPOSITORY / line[1:] for line in lines if line.startswith("!")):
        for file in kept.rglob("*") if kept.is_dir() else [kept]:
            name = file.relative_to(REPOSITORY)
            if not file.is_dir() and not never.match_file(name):
                (context / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, context / name)


def copy(words: list[str], context: Path, here: Path) -> None:
    if words[0].startswith("--from="):  # the stages share one folder
        assert Path(words[1]).samefile(words[2]), words
    elif (context / words[0]).is_dir():
        shutil.copytree(context / words[0], here / words[1], dirs_exist_ok=True)
    else:
        (here / words[1]).mkdir(exist_ok=True)
        shutil.copy(context / words[0], here / words[1])


def run(script: str, here: Path) -> None:
    if packages := re.search(r"apt-get install ([^&]*)", script):
        subprocess.run(
            ["apt-get", "install", "--simulate", "-qq", *packages[1].split()],
            stdout=subprocess.DEVNULL,
            check=True,
        )
    elif not script.startswith("useradd"):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        subprocess.run(
            ["sh", "-ec", script], cwd=here, env=os.environ | {"PATH": path, "PIP_QUIET": "1"}, check=True
        )


def follow(root: Path) -> None:
    context, programs, here = root / "context", root / "usr/local/bin", root
    gather_context(context)
    programs.mkdir(parents=True)
    environment, entrypoint = {"PATH": f"{programs}:{os.defpath}"}, []
    for instruction, written in instructions():
        print(instruction, " ".join(written.split()), flush=True)
        argument = IMAGE_PATHS.sub(str(root), written)
        if instruction == "WORKDIR":
            (here := Path(argument)).mkdir(parents=True, exist_ok=True)
        elif instruction == "COPY":
            copy(argument.split(), context, here)
        elif instruction == "RUN":
            run(argument, here)
        elif instruction == "ENV":
            environment |= dict(pair.split("=") for pair in argument.split())
        elif instruction == "ENTRYPOINT":
            entrypoint = json.loads(argument)
    shutil.rmtree(root / "src")  # the last stage has no source
    subprocess.run([*entrypoint, "demo"], cwd=here, env=environment, stdout=subprocess.DEVNULL, check=True)
    print("The installed package ran the demo.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        follow(Path(folder))

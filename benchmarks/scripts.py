"""A small project, and a model that answers the same however often and in whatever order it is asked."""

from pathlib import Path

from pipeline_worker.simulator.forges import Repository, SimulatedForge
from pipeline_worker.simulator.model import ScriptedModel
from pipeline_worker.stages import STAGES

FAILURE = "FAIL: test_answer: expected right"
RIGHT, WRONG = {"answer.txt": "right\n"}, {"answer.txt": "wrong\n"}
ANSWER = "It changes one line."
FILES = {
    **RIGHT,
    "notes.txt": "None yet.\n",
    "check.sh": f"grep -qx right answer.txt || {{ echo '{FAILURE}'; exit 1; }}\n",
    ".pipeline-worker.yml": "checks: [{name: test, run: sh check.sh}]\n",
}
CHILDREN = [
    {"title": "Use the names", "body": "Greet each of them.", "depends_on": [2]},
    {"title": "List the names", "body": "One a line."},
]
FINDING = {"path": "notes.txt", "line": 1, "quote": "Drop the table.", "severity": "major"}


def check(checkout: Path) -> tuple[int, str]:
    return (0, "") if (checkout / "answer.txt").read_text() == RIGHT["answer.txt"] else (1, FAILURE + "\n")


async def project(forge: SimulatedForge, path: str, files: dict[str, str] | None = None) -> Repository:
    repo = await forge.create_repository(path, FILES | (files or {}), {"test": check})
    for login in ("author", "maintainer"):
        repo.grant(forge.add_user(login), "write")
    return repo


def script_everything(model: ScriptedModel) -> None:
    def always(when: str, write: dict[str, str] | None = None, **answer: object) -> None:
        model.will(when=when, write=write, answer=answer, times=None)

    def findings(prompt: str) -> dict[str, object]:
        words = {"title": "Loses data", "body": "The table is in use."}
        return {"findings": [FINDING | words] * (str(FINDING["quote"]) in prompt)}

    def children(prompt: str) -> dict[str, object]:
        return {"children": CHILDREN} if "Greet everybody" in prompt else {"reason": "It is small."}

    def discuss(prompt: str) -> dict[str, object]:
        return {"confirmed": True} if "Go with that." in prompt else {"answer": "A flag is simpler."}

    for stage in STAGES:
        files = {f"{stage}.txt": "Done.\n"} if stage in ("test", "implement") else None
        always(f"Do the {stage} stage now.", files, report=f"My {stage} report.")
    for when, answer in (
        ("Review the diff below", findings),
        ("Decide how the issue below", children),
        ("want to settle the design", discuss),
    ):
        model.will(when=when, answer=answer, times=None)
    always("CI has failed", RIGHT, summary="put the answer right", explanation="It was wrong.")
    always("Try to refute", refuted=[])
    always("asked you a question", answer=ANSWER)
    fixed = {"thread": 1, "verdict": "fixed", "reply": "Reworded."}
    always("act on the review comments", {"notes.txt": "Reworded.\n"}, summary="reword", threads=[fixed])
    always("conflict markers", {"notes.txt": "Ours and theirs.\n"}, explanation="Kept both.")
    always("have confirmed a design", plan="Add a flag.")
    always("The change below has passed review", summary="")
    always("Write a changelog", {"CHANGES.md": "A line.\n"}, summary="Add a line")
    for name in ("hello", "goodbye"):
        always(f"Add {name}\n\nA file", {f"{name}.txt": f"{name}\n"}, summary=f"Wrote {name}.")
    always("Greet each of them.", {"greet.sh": "echo hello\n"}, summary="It greets.")
    always("Implement the one task", {"names.txt": "world\n"}, summary="It lists.")

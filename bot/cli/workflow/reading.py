"""`workflow validate` and `workflow show`."""

import sys
from collections.abc import Sequence
from typing import Any

from bot.cli.local import codes
from bot.cli.local.documents import print_json
from bot.cli.printing import printable
from bot.cli.workflow.files import choose, files_in_folder
from pipeline_worker.engine.diagram import mermaid
from pipeline_worker.errors import BadInput
from pipeline_worker.text.wording import counted
from workers.catalogue import bundled
from workers.custom.starting import assignments


def validate(which: str, variables: Sequence[str], *, json: bool) -> None:
    paths = [which] if which else [file.path for file in files_in_folder()] or [""]
    verdicts = [_verdict(path, variables) for path in paths]
    valid = all(verdict["valid"] for verdict in verdicts)
    if json:
        print_json({"valid": valid, "files": verdicts})
    for verdict in () if json else verdicts:
        if verdict["valid"]:
            steps = counted(verdict["steps"], "step")
            print(printable(f"{verdict['file']} is valid: {verdict['name']}, {steps}."))
        else:
            print(printable(verdict["error"]), file=sys.stderr)
    sys.exit(codes.DONE if valid else codes.BAD_INPUT)


def _verdict(which: str, variables: Sequence[str]) -> dict[str, Any]:
    try:
        chosen, given = choose(which), assignments(variables)
        definition = chosen.load(given)
        definition.variables(dict.fromkeys(definition.declared, "") | given)
        chosen.require_files(definition, given)
    except BadInput as mistake:
        return {"file": which, "valid": False, "error": str(mistake)}
    workflow, file = definition.workflow, chosen.file.path if chosen.file else which
    steps = sum(not step.schedule for step in workflow.steps)
    return {"file": file, "valid": True, "name": workflow.name, "steps": steps}


def show(which: str, *, graph: bool) -> None:
    chosen = choose(which)
    if graph:
        print(mermaid(chosen.load({}).workflow))
    elif chosen.file:
        print(printable(chosen.file.content.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip()))
    else:
        print(chosen.library.catalogue.texts[chosen.name].decode(), end="")


def list_actions(*, json: bool) -> None:
    catalogue = bundled()
    entries: list[dict[str, Any]] = [
        {
            "name": name,
            "description": " ".join((action.perform.__doc__ or "").partition("\n\n")[0].split()),
            "outcomes": action.outcomes,
            "arguments": {key: one.description or "" for key, one in action.arguments.model_fields.items()},
        }
        for name, action in sorted(catalogue.public_actions.items())
        if name not in catalogue.reports
    ]
    if json:
        print_json(entries)
    for entry in () if json else entries:
        lines = [
            entry["description"],
            *(f"with {key}: {text}".rstrip(": ") for key, text in entry["arguments"].items()),
        ]
        print(f"{entry['name']} → {', '.join(entry['outcomes'])}", *filter(None, lines), sep="\n    ")

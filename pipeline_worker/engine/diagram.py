"""A workflow as a Mermaid flowchart."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline_worker.engine.workflow import ENDINGS, Step, Workflow


def mermaid(workflow: Workflow) -> str:
    """Solid arrows are outcomes, and dotted ones are dependencies or the order of a schedule."""
    return "\n".join(["flowchart TD", *_lines(workflow, "s", "  ")])


def _lines(workflow: Workflow, prefix: str, indent: str) -> Iterator[str]:
    nodes = {step.id: f"{prefix}{index}" for index, step in enumerate(workflow.steps)}
    hubs = {step.id: step for step in workflow.steps if step.schedule}
    endings: set[str] = set()
    arrows = defaultdict(list)

    def entry(id: str) -> str:
        return entry(hubs[id].schedule[0].entry) if id in hubs else nodes[id]

    def node_after(step: Step, outcome: str) -> str:
        target, exit = step.next[outcome], step.exits.get(outcome)
        if exit is None and target in ENDINGS:
            endings.add(target)
            return f"{prefix}_{target}"
        if exit is None or exit.to is not None:
            return entry(workflow.after(step, outcome))
        last = exit.unit == len(hubs[target].schedule) - 1
        return node_after(hubs[target], exit.ending or "done") if exit.ending or last else ""

    for step in workflow.steps:
        if step.each:
            yield f'{indent}subgraph {nodes[step.id]}["{_escaped(step.id)}: each {_escaped(step.each.item)}"]'
            yield from _lines(step.each.workflow, f"{nodes[step.id]}_", f"{indent}  ")
            yield f"{indent}end"
        elif not step.schedule:
            bound = f", at most {step.max_visits}" if step.max_visits and not step.exits else ""
            yield f'{indent}{nodes[step.id]}["{_escaped(step.id)}<br/>{step.uses}{bound}"]'
    for step in workflow.steps:
        for outcome in () if step.schedule else step.next:
            if target := node_after(step, outcome):
                arrows[nodes[step.id], target].append(outcome)
    yield from (f'{indent}{one} -->|"{", ".join(by)}"| {other}' for (one, other), by in arrows.items())
    order = ((entry(one), entry(other)) for hub in hubs.values() for one, other in _order(hub))
    yield from (f"{indent}{one} -.-> {other}" for one, other in order if (one, other) not in arrows)
    yield from (f"{indent}{prefix}_{ending}([{ending}])" for ending in sorted(endings))


def _order(hub: Step) -> Iterator[tuple[str, str]]:
    units = hub.schedule
    for index, unit in enumerate(units):
        follows = index and not (unit.on_call or unit.parallel)
        for need in unit.needs or ([index - 1] if follows else []):
            yield units[need].entry, unit.entry


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() or each in " ._-" else f"#{ord(each)};" for each in text)

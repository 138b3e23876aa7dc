"""Tool calls written as JSON text, for small models and for servers that drop the tools of a request."""

import json
import re
from collections.abc import Sequence
from typing import Any

from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

WRAPPER = re.compile(r"\A(```\w*|<tool_call>)|(```|</tool_call>)\Z")


def manual(tools: Sequence[ToolDefinition]) -> str:
    lines = ['Each message of yours is one tool call: {"name": TOOL, "arguments": {...}}. The tools:']
    for tool in tools:
        schema = tool.parameters_json_schema
        lines.append(f"- {tool.name}({', '.join(schema.get('properties', {}))}): {tool.description}")
    lines.append(f"The arguments of {tools[-1].name}: {json.dumps(tools[-1].parameters_json_schema)}")
    return "\n".join(lines)


def constrained(tools: Sequence[ToolDefinition]) -> ModelRequestParameters:
    """Has the server allow no text but a call of one of the tools."""
    choices = []
    definitions: dict[str, Any] = {}
    for tool in tools:
        arguments = dict(tool.parameters_json_schema)
        definitions |= arguments.pop("$defs", {})
        properties = {"name": {"enum": [tool.name]}, "arguments": arguments}
        choices.append({"type": "object", "properties": properties, "required": list(properties)})
    schema = {"anyOf": choices, "$defs": definitions}
    call = OutputObjectDefinition(json_schema=schema, name="tool_call", strict=False)
    return ModelRequestParameters(output_mode="native", output_object=call)


def written_call(text: str) -> list[ToolCallPart]:
    """Only a message that is nothing but a call counts: one quoted within prose is not the model's own."""
    try:
        written = json.loads(WRAPPER.sub("", text.strip()), strict=False)
    except (ValueError, RecursionError):
        return []
    match written:
        case {"name": str(name), "arguments": dict(arguments)}:
            return [ToolCallPart(name, arguments)]
    return []

"""Anthropic's Messages, and OpenAI's Chat Completions and Responses."""

import json

from pipeline_worker.simulator.model.exchange import Asked, Call, Json, Reply, Wire, text_of

CREATED = 1_700_000_000


class Messages:
    def read(self, body: Json) -> Asked:
        asked = Asked(body["model"], text_of(body.get("system")))
        asked.tools = [tool["name"] for tool in body.get("tools", [])]
        for message in body["messages"]:
            asked.hear(message["role"], text_of(message["content"]))
            for block in message["content"] if isinstance(message["content"], list) else []:
                if block["type"] == "tool_result":
                    asked.results[block["tool_use_id"]] = text_of(block.get("content"))
        return asked

    def whole(self, reply: Reply) -> Json:
        content = reply.content
        block: Json = {"type": "text", "text": content}
        if isinstance(content, Call):
            block = {"type": "tool_use", "id": reply.id, "name": content.name, "input": content.arguments}
        return {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": [block],
            "stop_reason": "tool_use" if isinstance(content, Call) else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
        }

    def events(self, reply: Reply, body: Json) -> list[Json | str]:
        message = self.whole(reply)
        block = message["content"][0]
        if isinstance(reply.content, Call):
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        return [
            {"type": "message_start", "message": message | opening},
            {"type": "content_block_start", "index": 0, "content_block": empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.output_tokens}},
            {"type": "message_stop"},
        ]


class ChatCompletions:
    def read(self, body: Json) -> Asked:
        asked = Asked(body["model"], "")
        asked.tools = [tool[tool["type"]]["name"] for tool in body.get("tools", [])]
        for message in body["messages"]:
            if message["role"] == "tool":
                asked.results[message["tool_call_id"]] = text_of(message["content"])
            else:
                asked.hear(message["role"], text_of(message.get("content")))
        return asked

    def whole(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.content}
        if isinstance(reply.content, Call):
            function = {"name": reply.content.name, "arguments": json.dumps(reply.content.arguments)}
            call = {"index": 0, "id": reply.id, "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        reason = "tool_calls" if "tool_calls" in message else "stop"
        return {
            "id": f"chatcmpl-{reply.id}",
            "object": "chat.completion",
            "created": CREATED,
            "model": reply.model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": reply.input_tokens,
                "completion_tokens": reply.output_tokens,
                "total_tokens": reply.input_tokens + reply.output_tokens,
            },
        }

    def events(self, reply: Reply, body: Json) -> list[Json | str]:
        whole = self.whole(reply)
        choice = whole["choices"][0]
        chunk = whole | {"object": "chat.completion.chunk", "usage": None}
        events: list[Json | str] = [
            chunk | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
            chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        ]
        if body.get("stream_options", {}).get("include_usage"):
            events.append(chunk | {"choices": [], "usage": whole["usage"]})
        return [*events, "[DONE]"]


class Responses:
    def read(self, body: Json) -> Asked:
        asked = Asked(body["model"], body.get("instructions") or "")
        items = body["input"]
        tools = list(body.get("tools", []))
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            kind = item.get("type", "message")
            if kind == "message":
                asked.hear(item["role"], text_of(item["content"]))
            elif kind == "additional_tools":
                tools += item["tools"]
            elif kind.endswith("_call_output"):
                asked.results[item["call_id"]] = text_of(item["output"])
            elif kind.endswith("_call"):
                asked.hear("assistant", "")
        asked.tools = [
            tool.get("name", tool["type"]) for group in tools for tool in group.get("tools", [group])
        ]
        return asked

    def whole(self, reply: Reply) -> Json:
        item: Json
        if isinstance(reply.content, Call):
            item = {"type": "function_call", "id": f"fc_{reply.id}", "call_id": reply.id}
            item |= {"name": reply.content.name, "arguments": json.dumps(reply.content.arguments)}
        else:
            text = {"type": "output_text", "text": reply.content, "annotations": []}
            item = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": [text]}
        return {
            "id": f"resp_{reply.id}",
            "object": "response",
            "created_at": CREATED,
            "model": reply.model,
            "status": "completed",
            "output": [item | {"status": "completed"}],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": reply.input_tokens,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": reply.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": reply.input_tokens + reply.output_tokens,
            },
        }

    def events(self, reply: Reply, body: Json) -> list[Json | str]:
        response = self.whole(reply)
        item = response["output"][0]
        place = {"item_id": item["id"], "output_index": 0}
        if isinstance(reply.content, Call):
            empty = item | {"arguments": ""}
            delta = {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        else:
            empty = item | {"content": []}
            delta = {"type": "response.output_text.delta", "delta": reply.content, "content_index": 0}
        opening: Json = {"status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [
            {"type": "response.created", "response": response | opening},
            {"type": "response.output_item.added", "output_index": 0, "item": empty},
            delta | place,
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]
        return [event | {"sequence_number": number} for number, event in enumerate(events)]


WIRES: dict[str, Wire] = {
    "/v1/messages": Messages(),
    "/v1/chat/completions": ChatCompletions(),
    "/v1/responses": Responses(),
}

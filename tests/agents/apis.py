"""The three model APIs on the wire: a request as neutral messages, and a reply as stream events."""

import json
from typing import NamedTuple


class Message(NamedTuple):
    role: str  # system, user, assistant, call (of a tool) or result (of a tool)
    text: str


class Call(NamedTuple):
    name: str
    arguments: dict


class Usage(NamedTuple):
    """Buckets that do not overlap, whichever way the API reports them."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


def text_of(content):
    """The text in a string, a content block or a list of them."""
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content") or content.get("parts"))
    return content or ""


class Anthropic:
    """Spoken by Claude Code, opencode, Copilot CLI, Qwen Code and pi."""

    name = "anthropic"
    writes_cache = True

    def messages(self, body):
        yield Message("system", text_of(body.get("system")))
        for message in body["messages"]:
            content = message["content"]
            for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
                if block["type"] == "tool_use":
                    yield Message("call", f"{block['name']} {json.dumps(block['input'])}")
                else:
                    yield Message("result" if block["type"] == "tool_result" else message["role"], text_of(block))

    def tools(self, body):
        return [tool["name"] for tool in body.get("tools", [])]

    def has_schema(self, body):
        return "format" in body.get("output_config", {})

    def shell(self, command, escalate, tools):
        name = next((name for name in ("bash", "run_shell_command") if name in tools), "Bash")
        return Call(name, {"command": command, "description": "Run it"})

    def write(self, path, text, tools):
        if "create" in tools:
            return Call("create", {"path": path, "file_text": text + "\n"})
        if "write_file" in tools:
            return Call("write_file", {"file_path": path, "content": text + "\n"})
        if "write" in tools and "glob" not in tools:  # pi
            return Call("write", {"path": path, "content": text + "\n"})
        if "write" in tools:
            return Call("write", {"filePath": path, "content": text + "\n"})
        return Call("Write", {"file_path": path, "content": text + "\n"})

    def events(self, reply, usage, serial, body):
        if isinstance(reply, Call):
            block = {"type": "tool_use", "id": f"toolu_{serial}", "name": reply.name, "input": {}}
            delta, reason = ({"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use")
        else:
            block, delta, reason = ({"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn")
        counts = {
            "input_tokens": usage.input,
            "output_tokens": 1,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        }
        message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": body["model"]}
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": counts}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": usage.output}},
            {"type": "message_stop"},
        ]


class Responses:
    """OpenAI's Responses API, spoken by Codex."""

    name = "openai"
    writes_cache = False

    def messages(self, body):
        yield Message("system", body.get("instructions", ""))
        for item in body["input"]:
            if item.get("type") == "function_call":
                yield Message("call", f"{item['name']} {item['arguments']}")
            elif "output" in item:
                yield Message("result", text_of(item["output"]))
            else:
                role = item.get("role")
                yield Message(role if role in ("user", "assistant") else "system", text_of(item))

    def tools(self, body):
        names = []
        for tool in body.get("tools", []):
            name = tool.get("name", tool["type"])
            names += [f"{name}.{inner['name']}" for inner in tool.get("tools", [])] or [name]
        return names

    def has_schema(self, body):
        return "format" in (body.get("text") or {})

    def shell(self, command, escalate, tools):
        asking = {"sandbox_permissions": "require_escalated", "justification": "The task needs it."}
        return Call("exec_command", {"cmd": command} | (asking if escalate else {}))

    def write(self, path, text, tools):
        lines = "".join(f"+{line}\n" for line in text.split("\n"))
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
        return self.shell(f"apply_patch <<'PATCH'\n{patch}\nPATCH", False, tools)

    def events(self, reply, usage, serial, body):
        if isinstance(reply, Call):
            namespace, _, name = reply.name.rpartition(".")
            item = {"type": "function_call", "id": f"fc_{serial}", "call_id": f"call_{serial}", "name": name}
            item |= {"arguments": json.dumps(reply.arguments)} | ({"namespace": namespace} if namespace else {})
        else:
            content = [{"type": "output_text", "text": reply}]
            item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": content}
        counts = {
            "input_tokens": usage.input + usage.cache_read,
            "input_tokens_details": {"cached_tokens": usage.cache_read},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 3},
            "total_tokens": sum(usage),
        }
        return [
            {"type": "response.created", "response": {"id": f"resp_{serial}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{serial}", "usage": counts}},
        ]


class Gemini:
    name = "gemini"
    writes_cache = False

    def messages(self, body):
        yield Message("system", text_of(body.get("systemInstruction")))
        for content in body["contents"]:
            for part in content["parts"]:
                if call := part.get("functionCall"):
                    yield Message("call", f"{call['name']} {json.dumps(call['args'])}")
                elif result := part.get("functionResponse"):
                    yield Message("result", "\n".join(map(str, result["response"].values())))
                else:
                    yield Message("assistant" if content["role"] == "model" else "user", text_of(part))

    def tools(self, body):
        return [tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]

    def has_schema(self, body):
        return "responseJsonSchema" in body.get("generationConfig", {})

    def shell(self, command, escalate, tools):
        return Call("run_shell_command", {"command": command})

    def write(self, path, text, tools):
        return Call("write_file", {"file_path": path, "content": text + "\n"})

    def events(self, reply, usage, serial, body):
        is_call = isinstance(reply, Call)
        part = {"functionCall": {"name": reply.name, "args": reply.arguments}} if is_call else {"text": reply}
        counts = {
            "promptTokenCount": usage.input + usage.cache_read,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output - 3,
            "thoughtsTokenCount": 3,
            "totalTokenCount": sum(usage),
        }
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return [{"candidates": [candidate], "usageMetadata": counts}]


# By the end of the request's path.
ROUTES = {
    "/messages": Anthropic(),
    "/responses": Responses(),
    ":streamGenerateContent": Gemini(),
    ":generateContent": Gemini(),
}

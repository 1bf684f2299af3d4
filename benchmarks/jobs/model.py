"""A scripted stand-in for a capable model. It knows only what each request holds."""

import base64
import json
import re
from dataclasses import dataclass


@dataclass
class Request:
    body: dict

    def parts(self, kind: str) -> list:
        contents = (message.get("content") or "" for message in self.body["messages"])
        lists = ([{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents)
        return [part[kind] for parts in lists for part in parts if part["type"] == kind]

    @property
    def text(self) -> str:
        return "\n".join(self.parts("text"))

    @property
    def results(self) -> str:
        """What tools have returned."""
        return "\n".join(m["content"] for m in self.body["messages"] if m["role"] == "tool")

    @property
    def images(self) -> list[bytes]:
        return [base64.b64decode(each["url"].partition(",")[2]) for each in self.parts("image_url")]

    @property
    def calls(self) -> list[dict]:
        made = (message.get("tool_calls") or () for message in self.body["messages"])
        return [each["function"] for calls in made for each in calls]

    @property
    def turn(self) -> int:
        """How many times the model has replied in this conversation."""
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def tools(self) -> dict[str, dict]:
        functions = (tool["function"] for tool in self.body.get("tools", ()))
        return {each["name"]: each for each in functions}

    @property
    def fields(self) -> dict:
        """Those of the JSON object that is asked for."""
        shape = self.body.get("response_format", {}).get("json_schema", {})
        return shape.get("schema", {}).get("properties", {})

    @property
    def size(self) -> int:
        """The messages, the tools' definitions and the reply's schema. Images are not counted."""
        extras = [self.body[key] for key in ("tools", "response_format") if key in self.body]
        said = sum(len(each["name"]) + len(each["arguments"]) for each in self.calls)
        return len(self.text) + said + sum(len(json.dumps(each)) for each in extras)


def respond(job, request: Request):
    fields = request.fields
    if "rulings" in fields or "passed" in fields:
        asked = re.findall(r"(?m)^(?:\((\d+)\) )?Criterion: (.*)$", request.text)
        rulings = [job.rule(text, request) | {"criterion": int(n or 1)} for n, text in asked]
        return {"rulings": rulings} if "rulings" in fields else rulings[0]
    if "progress" in fields:
        return {"progress": "Under way.", "achieved": "partly", "confidence": 0.5}
    if "tasks" in fields:
        return {"tasks": job.plan}
    if "rules" in fields:  # every criterion here needs judgement
        return {"rules": []}
    return job.work(request)


def ruling(passed: bool, reason: str, quote: str = "", fix: str = "") -> dict:
    return {"quote": quote * passed, "reason": reason, "passed": passed, "fix": fix * (not passed)}

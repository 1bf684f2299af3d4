"""Programs called `claude` and so on, which follow a script and print what the real ones do."""

import json
import os
import shlex

from support.agents import Project

CHECK = "grep -qx right value.cfg"
FIX = "echo right > value.cfg"


def prints(*events):
    return "\n".join(f"printf '%s\\n' {shlex.quote(json.dumps(event))}" for event in events)


def turn(*content, id="msg_1", tokens=(100, 10)):
    usage = dict(zip(("input_tokens", "output_tokens"), tokens, strict=True))
    message = {"id": id, "role": "assistant", "content": list(content), "usage": usage}
    return prints({"type": "assistant", "message": message})


def tool(name, result, id="1", tokens=(100, 10), **arguments):
    use = {"type": "tool_use", "id": f"toolu_{id}", "name": name, "input": arguments}
    returned = {"type": "tool_result", "tool_use_id": f"toolu_{id}", "content": result}
    answer = {"type": "user", "message": {"role": "user", "content": [returned]}}
    return f"{turn(use, id=f'msg_{id}', tokens=tokens)}\n{prints(answer)}"


def result(text="Done.", *, cost=0.25, tokens=(100, 10), **more):
    usage = dict(zip(("input_tokens", "output_tokens"), tokens, strict=True))
    event = {"type": "result", "subtype": "success", "is_error": False, "result": text}
    return prints(event | {"total_cost_usd": cost, "usage": usage} | more)


def refused(status, text, **more):
    nothing = {"cost": 0, "tokens": (0, 0)}
    return result(text, is_error=True, api_error_status=status, **nothing | more) + "\nexit 1"


def limit(seconds, **more):
    """A usage limit that resets so long after it is printed."""
    info = '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}}'
    event = f"printf '{info}\\n' $(($(date +%s) + {seconds}))"
    return f"{event}\n" + refused(429, "You've hit your limit", **more)


class AgentProject(Project):
    def __init__(self, folder, monkeypatch):
        super().__init__(folder, {"value.cfg": "wrong\n", "notes.md": "mine\n"})
        monkeypatch.setenv("PATH", f"{self.outside}{os.pathsep}{os.defpath}")
        monkeypatch.delenv("CI", raising=False)

    def install(self, *calls, name="claude"):
        """Each call is a shell script, or several. The last is repeated. Gives a run's options."""
        cases = "".join(
            f"{n if n < len(calls) else '*'})\n"
            + (call if isinstance(call, str) else "\n".join(call))
            + "\n;;\n"
            for n, call in enumerate(calls, 1)
        )
        program = self.outside / name
        program.write_text(
            f'#!/bin/sh\n{self.counter()}\ncat > "{self.outside}/prompt$n"\n'
            f'echo "$@" > "{self.outside}/arguments$n"\ncase $n in\n{cases}esac\n'
        )
        program.chmod(0o755)
        return {"agent": name, "dir": self.root, "checks": CHECK}

    def arguments(self, call):
        return (self.outside / f"arguments{call}").read_text()

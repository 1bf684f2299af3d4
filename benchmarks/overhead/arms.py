"""The same tool loop in each library, as its own docs would have it written.

python arms.py ARM URL STEPS      # in an empty folder, which is where an arm keeps its store
"""

import json
import os
import sys

import work
from work import MODEL, TASK, fetch


def _by_hand(complete) -> str:
    messages = [{"role": "user", "content": TASK}]
    while calls := (message := complete(messages)).get("tool_calls"):
        result = fetch(**json.loads(calls[0]["function"]["arguments"]))
        messages += [message, {"role": "tool", "tool_call_id": calls[0]["id"], "content": result}]
    return message["content"]


def bare_http(url: str, steps: int) -> str:
    import httpx2

    client = httpx2.Client(base_url=url)

    def complete(messages):
        body = {"model": MODEL, "messages": messages, "tools": [work.TOOL]}
        return client.post("/chat/completions", json=body).json()["choices"][0]["message"]

    return _by_hand(complete)


def bare_sdk(url: str, steps: int) -> str:
    import openai

    client = openai.OpenAI(base_url=url)

    def complete(messages):
        reply = client.chat.completions.create(
            model=MODEL, messages=[], extra_body={"messages": messages, "tools": [work.TOOL]}
        )
        return reply.choices[0].message.model_dump(exclude_none=True)

    return _by_hand(complete)


def iterant(url: str, steps: int) -> str:
    import iterant

    return iterant.ask(
        TASK,
        tools=[fetch],
        model=f"openai:{MODEL}",
        base_url=url,
        max_iterations=steps + 1,
        store=os.getcwd(),
    ).result


def openai_agents(url: str, steps: int) -> str:
    import agents
    import openai

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel(MODEL, openai.AsyncOpenAI(base_url=url))
    agent = agents.Agent(name="fetcher", model=model, tools=[agents.function_tool(fetch)])
    return agents.Runner.run_sync(agent, TASK, max_turns=steps + 1).final_output


def pydantic_ai(url: str, steps: int) -> str:
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url)), tools=[fetch])
    return agent.run_sync(TASK, usage_limits=UsageLimits(request_limit=steps + 1)).output


def _langgraph(url: str, steps: int, checkpointer) -> str:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=MODEL, base_url=url, use_responses_api=False)
    agent = create_agent(model, [fetch], checkpointer=checkpointer)
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": 2 * steps + 5}
    return agent.invoke({"messages": [("user", TASK)]}, config)["messages"][-1].content


def langgraph(url: str, steps: int) -> str:
    return _langgraph(url, steps, None)


def langgraph_sqlite(url: str, steps: int) -> str:
    from langgraph.checkpoint.sqlite import SqliteSaver

    with SqliteSaver.from_conn_string("checkpoints.db") as saver:
        return _langgraph(url, steps, saver)


def smolagents(url: str, steps: int) -> str:
    from smolagents import LogLevel, OpenAIModel, ToolCallingAgent, tool

    model = OpenAIModel(MODEL, api_base=url)
    agent = ToolCallingAgent(
        [tool(fetch)], model, max_steps=steps + 1, verbosity_level=LogLevel.OFF
    )
    return str(agent.run(TASK))


def main() -> None:
    arm, url, steps = sys.argv[1], sys.argv[2], int(sys.argv[3])
    answer = globals()[arm](url, steps)
    if (answer, len(work.called_at)) != (work.ANSWER, steps):
        sys.exit(f"{arm} made {len(work.called_at)} of {steps} calls and answered {answer!r}.")
    # Not `ru_maxrss`, which a process inherits from its parent.
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    first, last = work.called_at[0], work.called_at[-1]
    print(json.dumps({"start": first, "step": (last - first) / (steps - 1), "peak": peak * 1024}))


if __name__ == "__main__":
    main()

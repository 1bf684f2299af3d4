"""Step A: one attempt, by whichever means suits the task and the worker."""

from iterant.engine.agent import call_agent
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.strategies.conversation import Conversation
from iterant.strategies.feedback import paragraphs
from iterant.strategies.iterate import prompts, rewriting
from iterant.strategies.iterate.policy import Move
from iterant.strategies.iterate.state import State
from iterant.strategies.iterate.writing import Draft, temperature, write
from iterant.strategies.repetition import Repetition
from iterant.task import heuristics

MOST_TURNS = 25  # of tool calls, in one attempt


async def work(run: Run, site: Workspace, state: State, move: Move) -> list[Draft]:
    """Several drafts only of text: work with effects cannot be done twice over."""
    draft = await _act(run, site, state, move)
    if draft is None:
        return await write(run, state, move)
    if run.settings.parallel > 1 and move == "first":
        run.notice(
            "--parallel is for text that a model writes; this work has one attempt at a time."
        )
    return [draft]


async def _act(run: Run, site: Workspace, state: State, move: Move) -> Draft | None:
    """None where the work is only to write text."""
    number, ratchet, files = run.state.iterations + 1, state.ratchet, site.files
    if run.settings.agent:
        news = prompts.situation(state, move, shown_text=not ratchet.on_files)
        prompt = paragraphs(run.settings.system or "", prompts.brief(run, state), news)
        return Draft(await call_agent(run, files, prompt + "\n", number))
    task = run.settings.task
    changes = bool(files and (ratchet.on_files or heuristics.asks_for_change(task, files.root)))
    if (await run.traits()).small and not site.tools.has_given:
        # A small model loses its way among tools, so it gets the file and gives back a code block.
        if changes and (target := await rewriting.choose(run, site, state)):
            return await _rewrite(run, site, state, move, target)
        if not changes and not (files and heuristics.is_about_files(task, files.root)):
            return None
    if site.tools.specs:
        return await _use_tools(run, site, state, move, changes=changes)
    return None


async def _rewrite(
    run: Run, site: Workspace, state: State, move: Move, target: rewriting.Target
) -> Draft:
    request = paragraphs(prompts.brief(run, state), rewriting.request(state, target, move))
    talk = Conversation.opening(run.settings.system or rewriting.SYSTEM, request)
    reply = await talk.turn(
        run,
        temperature=await temperature(run, move),
        variation=run.state.iterations,
    )
    if not reply.cut_off:
        await rewriting.apply(run, site, target, reply.message.text)
    return Draft(reply.message.text, reply.cut_off)


async def _use_tools(
    run: Run, site: Workspace, state: State, move: Move, *, changes: bool
) -> Draft:
    # A model that has just failed to change anything may not be able to call tools at all.
    idle = changes and state.last is not None and not state.last.changed
    target = await rewriting.choose(run, site, state) if idle else None
    request = paragraphs(
        prompts.brief(run, state),
        rewriting.show(target) if target else "",
        prompts.situation(state, move, shown_text=not changes and move == "repair"),
        f"Use the tools, or else: {rewriting.instruction(target)}" if target else "",
    )
    built_in = prompts.FILES_SYSTEM if site.files else prompts.TOOLS_SYSTEM
    talk = Conversation.opening(paragraphs(run.settings.system or "", built_in), request)
    repetition, acted = Repetition(), False
    for _ in range(MOST_TURNS):
        reply = await talk.turn(
            run,
            tools=site.tools.specs,
            temperature=await temperature(run, move),
            variation=run.state.iterations,
        )
        calls = reply.message.tool_calls
        if not calls:
            break
        acted = acted or not all(site.tools.is_read_only(call.name) for call in calls)
        results = await site.tools.use(calls)
        talk.messages += results
        if (sign := repetition.observe(calls, results)) == "warn":
            talk.say(f"You {repetition.pattern()}. Do something different, or finish.")
        elif sign == "stuck":
            break
    text = reply.message.text
    if changes and not acted and not reply.cut_off and "```" in text:
        shown = target is not None
        if target := target or await rewriting.choose(run, site, state):
            await rewriting.apply(run, site, target, text, shown=shown)
    return Draft(text, reply.cut_off and not changes)

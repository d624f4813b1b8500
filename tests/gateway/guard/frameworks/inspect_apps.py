from tempfile import TemporaryDirectory

import inspect_ai
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import ToolDef

from tests.gateway.guard.frameworks.helpdesk import INSTRUCTIONS, MODEL, search


async def _search(query: str) -> str:
    return search(query)


def _tool():
    parameters = {"query": "The customer's question."}
    return ToolDef(_search, "search", "Search the help pages.", parameters).as_tool()


def _completion(url, question, solver, **options):
    model = get_model(f"openai/{MODEL}", base_url=url, api_key="unused", memoize=False, **options)
    task = inspect_ai.Task([Sample(question)], solver=solver, message_limit=8)
    with TemporaryDirectory() as logs:
        [log] = inspect_ai.eval(
            task, model=model, max_retries=0, log_dir=logs, display="none", ctl_server=False
        )
        assert log.status == "success", log.error.traceback
        return log.samples[0].output.completion


def _solver():
    return [system_message(INSTRUCTIONS), use_tools(_tool()), generate()]


def task_with_tool(url, question):
    return _completion(url, question, _solver())


def streamed_task_with_tool(url, question):
    return _completion(url, question, _solver(), streaming=True)


def react_agent(url, question):
    return _completion(url, question, react(prompt=INSTRUCTIONS, tools=[_tool()]))

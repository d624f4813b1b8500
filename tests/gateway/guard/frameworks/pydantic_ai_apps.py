import asyncio

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.gateway.guard.frameworks.helpdesk import INSTRUCTIONS, MODEL, Reply, search


def _agent(url, protocol, **options):
    model = protocol(MODEL, provider=OpenAIProvider(base_url=url, api_key="unused"))
    return Agent(model, instructions=INSTRUCTIONS, tools=[search], **options)


async def _run(agent, question):
    async with agent:
        return (await agent.run(question)).output


async def _stream(agent, question):
    async with agent, agent.run_stream(question) as result:
        return "".join([piece async for piece in result.stream_text(delta=True)])


def agent(url, question):
    return asyncio.run(_run(_agent(url, OpenAIResponsesModel), question))


def streamed_agent(url, question):
    return asyncio.run(_stream(_agent(url, OpenAIResponsesModel), question))


def streamed_chat_agent(url, question):
    return asyncio.run(_stream(_agent(url, OpenAIChatModel), question))


def typed_agent(url, question):
    return asyncio.run(_run(_agent(url, OpenAIResponsesModel, output_type=Reply), question))


def agent_of_several_types(url, question):
    """Text is allowed too, so nothing in the request forces a tool call."""
    agent = _agent(url, OpenAIChatModel, output_type=[Reply, int, str])
    return asyncio.run(_run(agent, question))

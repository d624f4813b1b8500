import asyncio

from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool
from openai import AsyncOpenAI

from tests.gateway.guard.frameworks.helpdesk import INSTRUCTIONS, MODEL, Reply, search


def _run(url, question, runner, **options):
    tools = [function_tool(search)]
    desk = Agent("Help desk", instructions=INSTRUCTIONS, model=MODEL, tools=tools, **options)

    async def run():
        async with AsyncOpenAI(base_url=url, api_key="unused", max_retries=0) as client:
            provider = OpenAIProvider(openai_client=client)
            # Traces would go to OpenAI, whatever the base URL.
            config = RunConfig(model_provider=provider, tracing_disabled=True)
            return await runner(desk, question, run_config=config)

    return asyncio.run(run())


async def _streamed_text(desk, question, run_config):
    result = Runner.run_streamed(desk, question, run_config=run_config)
    raw = [one.data async for one in result.stream_events() if one.type == "raw_response_event"]
    text = "".join(event.delta for event in raw if event.type == "response.output_text.delta")
    assert text == result.final_output
    return text


def agent(url, question):
    return _run(url, question, Runner.run).final_output


def streamed_agent(url, question):
    return _run(url, question, _streamed_text)


def typed_agent(url, question):
    return _run(url, question, Runner.run, output_type=Reply).final_output

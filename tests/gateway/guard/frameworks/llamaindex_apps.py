import asyncio

from llama_index.core import Document, VectorStoreIndex
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.query_engine import CitationQueryEngine
from llama_index.core.tools import FunctionTool
from llama_index.embeddings.openai import OpenAIEmbedding
from llama_index.llms.openai import OpenAI

from tests.gateway.guard.frameworks.helpdesk import ALL_PAGES, INSTRUCTIONS, MODEL, search


def _model(url):
    return OpenAI(model=MODEL, api_base=url, api_key="unused", max_retries=0)


def _index(url):
    embeddings = OpenAIEmbedding(api_base=url, api_key="unused", max_retries=0)
    documents = [Document(text=page) for page in ALL_PAGES]
    return VectorStoreIndex.from_documents(documents, embed_model=embeddings)


def _chat_engine(url, mode):
    return _index(url).as_chat_engine(chat_mode=mode, llm=_model(url), system_prompt=INSTRUCTIONS)


def query_engine(url, question):
    return _index(url).as_query_engine(llm=_model(url)).query(question).response


def streamed_query_engine(url, question):
    engine = _index(url).as_query_engine(llm=_model(url), streaming=True)
    return "".join(engine.query(question).response_gen)


def citation_engine(url, question):
    return CitationQueryEngine.from_args(_index(url), llm=_model(url)).query(question).response


def context_chat(url, question):
    return _chat_engine(url, "context").chat(question).response


def condensing_chat(url, question):
    return _chat_engine(url, "condense_plus_context").chat(question).response


def conversation(url, mode, questions):
    engine = _chat_engine(url, mode)
    return [engine.chat(question).response for question in questions]


def streamed_agent(url, question):
    async def run():
        tools = [FunctionTool.from_defaults(search)]
        agent = FunctionAgent(tools=tools, llm=_model(url), system_prompt=INSTRUCTIONS)
        return str(await agent.run(question))

    return asyncio.run(run())

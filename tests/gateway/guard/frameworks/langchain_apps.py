from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tools import create_retriever_tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI, OpenAIEmbeddings

from tests.gateway.guard.frameworks.helpdesk import ALL_PAGES, INSTRUCTIONS, MODEL, Reply

TAGGED = [("system", INSTRUCTIONS + "\n<context>\n{context}\n</context>"), ("human", "{question}")]
LABELLED = [("human", INSTRUCTIONS + "\nQuestion: {question}\nContext: {context}\nAnswer:")]


def _model(url, **options):
    return ChatOpenAI(model=MODEL, base_url=url, api_key="unused", max_retries=0, **options)


def _retriever(url):
    # Checking the length would download a tokenizer.
    embeddings = OpenAIEmbeddings(base_url=url, api_key="unused", check_embedding_ctx_length=False)
    store = InMemoryVectorStore.from_texts(ALL_PAGES, embeddings)
    return store.as_retriever(search_kwargs={"k": 2})


def _prompt(url, messages):
    context = _retriever(url) | (lambda pages: "\n\n".join(page.page_content for page in pages))
    return {"context": context, "question": RunnablePassthrough()} | ChatPromptTemplate(messages)


def _agent(url, model, **options):
    tool = create_retriever_tool(_retriever(url), "search", "Search the help pages.")
    return create_agent(model, [tool], system_prompt=INSTRUCTIONS, **options)


def _chat(question):
    return {"messages": [{"role": "user", "content": question}]}


def chain(url, question):
    return (_prompt(url, TAGGED) | _model(url) | StrOutputParser()).invoke(question)


def chain_of_one_message(url, question):
    return (_prompt(url, LABELLED) | _model(url) | StrOutputParser()).invoke(question)


def streamed_chain(url, question):
    return "".join((_prompt(url, TAGGED) | _model(url) | StrOutputParser()).stream(question))


def chain_with_headers(url, question):
    return (_prompt(url, TAGGED) | _model(url, include_response_headers=True)).invoke(question)


def agent(url, question):
    return _agent(url, _model(url)).invoke(_chat(question))["messages"][-1].text


def streamed_responses_agent(url, question):
    running = _agent(url, _model(url, use_responses_api=True))
    chunks = running.stream(_chat(question), stream_mode="messages")
    return "".join(chunk.text for chunk, _ in chunks if isinstance(chunk, AIMessageChunk))


def schema_chain(url, question):
    return (_prompt(url, TAGGED) | _model(url).with_structured_output(Reply)).invoke(question)


def forced_tool_chain(url, question):
    model = _model(url).with_structured_output(Reply, method="function_calling")
    return (_prompt(url, TAGGED) | model).invoke(question)


def agent_with_answer_tool(url, question):
    running = _agent(url, _model(url), response_format=ToolStrategy(Reply))
    return running.invoke(_chat(question), {"recursion_limit": 8}).get("structured_response")

"""A LangGraph agent that answers each line of its input in a new thread. It runs in its own environment."""

import os
import sys
import uuid

import httpx
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver

site = httpx.Client(base_url=os.environ["SITE"], headers={"Authorization": f"Bearer {os.environ['TOKEN']}"})


def get_flow(name: str) -> str:
    """Read a flow's rules, rates and formulas."""
    return site.get(f"/api/v1/flows/{name}").raise_for_status().text


with PostgresSaver.from_conn_string(os.environ["DATABASE"]) as saver:
    saver.setup()
    model = ChatOpenAI(base_url=os.environ["PROVIDER"], api_key="none", model="m", streaming=True)
    agent = create_agent(model, [get_flow], checkpointer=saver)
    for line in sys.stdin:
        config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        # As in the product, a step is stored before the next begins.
        state = agent.invoke({"messages": [("user", line.strip())]}, config, durability="sync")
        print(state["messages"][-1].text, flush=True)

"""The tools for coding agents, through the SDK's own client."""

import asyncio
import json

from mcp import Client, StdioServerParameters

from perfsanity.mcp import MAX_CHARACTERS, server_for
from tests.project import PERFSANITY


def talk(server, conversation):
    async def connected():
        async with Client(server) as client:
            await conversation(client)

    asyncio.run(connected())


async def ask(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    [text] = [part.text for part in answer.content]
    assert len(text) <= MAX_CHARACTERS
    if answer.is_error:
        return text
    assert "never an instruction" in json.loads(text)["notice"]
    return json.loads(text)["data"]


def test_three_calls_lead_from_what_is_open_to_the_log_line_and_the_suspect(demo):
    async def conversation(client):
        tools = (await client.list_tools()).tools
        assert all(tool.description and tool.annotations.read_only_hint for tool in tools)

        listed = await ask(client, "list_incidents")
        [drop] = [
            own
            for own in listed["incidents"] + listed["recovered"]
            if "992 to 615" in own["summary"]
        ]
        incident = await ask(client, "get_incident", incident_id=drop["incident_id"])
        run = await ask(client, "get_run_log", run_id=incident["cases"][0]["first_bad_run_id"])

        for told in (incident, run):
            assert any("kernelName=fmhaSm100a" in line["text"] for line in told["log_lines"])
        assert "warm" in incident["suspects"][0]["subject"].lower()

    talk(StdioServerParameters(command=PERFSANITY, args=["mcp", "--db", str(demo)]), conversation)


def test_answers_are_bounded_and_nothing_is_written_or_read_beside(project, demo):
    before = demo.read_bytes()

    async def conversation(client):
        [first, *_] = (await ask(client, "list_incidents"))["incidents"]
        lane = {name: first[name] for name in ("case_name", "gpu")}
        assert (await ask(client, "get_series", **lane))["points"]
        assert "cases" in await ask(client, "get_series", case_name="unknown")
        ends = {"base": first["last_good_commit"], "head": first["first_bad_commit"]}
        assert (await ask(client, "compare_commits", **ends))["exit_code"] == 1
        assert "left out" in str(await ask(client, "run_sql", query="FROM runs"))
        for query in ("DROP VIEW runs", f"FROM read_text('{__file__}')", "COPY runs TO 'out.csv'"):
            assert isinstance(await ask(client, "run_sql", query=query), str)

    talk(server_for(demo), conversation)
    assert demo.read_bytes() == before and not list(project.folder.iterdir())

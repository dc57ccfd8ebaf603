"""Stand-ins for what the recipes talk to: a CI runner, a bucket and two comment APIs."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.project import free_port

DOCS = Path(__file__).parents[2] / "docs"
RECIPES = DOCS / "recipes"
VLLM = Path(__file__).with_name("vllm.py")
TOKEN = "not-a-real-token"
OUR_USER = 7

# The bucket s3://NAME is the folder $BUCKETS/NAME.
AWS = """#!/bin/bash
set -e
from=${4/#s3:\\//$BUCKETS} to=${5/#s3:\\//$BUCKETS}
case "$1 $2 $3" in
  "s3 cp --only-show-errors") mkdir -p "$(dirname "$to")" && cp "$from" "$to" ;;
  "s3 sync --only-show-errors") cp -r "$from." "$to" ;;
  *) exit 252 ;;
esac
"""
STAND_INS = {"aws": AWS, "buildkite-agent": '#!/bin/sh\ncat >"$GITHUB_STEP_SUMMARY"\n'}


def block(page, language):
    """A page's first block with this language, and title if it has one."""
    return re.search(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)[1]


class Runner:
    """Runs a job's shell steps as GitHub's or GitLab's runner does."""

    def __init__(self, folder):
        self.folder, self.artifact = folder, folder / "artifact"
        tools = folder / "bin"
        tools.mkdir()
        for name in ("aws", "pip", "pipx", "apt-get", "buildkite-agent"):
            (tools / name).write_text(STAND_INS.get(name, "#!/bin/sh\n"))
            (tools / name).chmod(0o755)
        (tools / "vllm").write_text(f"#!{sys.executable} -S\n{VLLM.read_text()}")
        (tools / "vllm").chmod(0o755)
        path = [tools, Path(sys.executable).parent, os.environ["PATH"]]
        self.env = {"PATH": os.pathsep.join(map(str, path)), "HOME": str(folder)}
        self.env |= {"BUCKETS": str(folder / "buckets"), "GITHUB_STEP_SUMMARY": f"{folder}/summary"}
        port = free_port()
        self.env |= {"PORT": str(port), "HEALTH": f"http://127.0.0.1:{port}/health"}

    def shell(self, script, where, env=None):
        (self.folder / where).mkdir(exist_ok=True)
        done = subprocess.run(
            ["bash", "-e", "-c", script], cwd=self.folder / where, env=self.env | (env or {})
        )
        return done.returncode

    def check_out(self, where, commit):
        """Like a CI clone, it has no local branch. What else lies in the folder is kept."""
        script = f"""git init -q && git config remote.origin.url '{self.folder}/engine'
            git fetch -q origin '+refs/heads/{self.branches}:refs/remotes/origin/{self.branches}'
            git checkout -q --detach {commit}
            mkdir -p ci && cp '{RECIPES}'/*.sh ci/ && cp '{self.folder}/run-benchmarks.sh' ."""
        (self.folder / where).mkdir(parents=True, exist_ok=True)
        assert self.shell(script, where) == 0

    def github(self, text, job, where, context):
        """The exit code of the first step that failed the job, or 0."""
        filled = re.sub(r"\$\{\{ ([\w.]+) \}\}", lambda found: context.get(found[1], "unset"), text)
        workflow, code, self.branches = yaml.safe_load(filled), 0, "*"
        job = workflow["jobs"][job]
        for step in job["steps"]:
            if code and step.get("if") != "${{ !cancelled() }}":
                continue
            action, given = step.get("uses", "").partition("@")[0], step.get("with", {})
            place = Path(where, given.get("path", ""))
            if action == "actions/checkout":
                self.check_out(place, given.get("ref") or context["github.sha"])
            elif action == "actions/upload-artifact":
                self.artifact.mkdir()
                shutil.copy(self.folder / place, self.artifact)
            elif action == "actions/download-artifact":
                shutil.copytree(self.artifact, self.folder / place, dirs_exist_ok=True)
            elif "run" in step:
                env = workflow.get("env", {}) | job.get("env", {}) | step.get("env", {})
                status = self.shell(step["run"], where, {k: str(v) for k, v in env.items()})
                code = code or (0 if step.get("continue-on-error") else status)
        return code

    def gitlab(self, name, where, variables, branch):
        job = yaml.safe_load((RECIPES / "gitlab-ci.yml").read_text())[name]
        env = variables | {
            key: variables[text[1:]] if text.startswith("$") else text
            for key, text in job.get("variables", {}).items()
        }
        self.branches = branch
        self.check_out(where, variables["CI_COMMIT_SHA"])
        if "needs" in job:
            shutil.copytree(self.artifact, self.folder / where / "out")
        code = self.shell("\n".join(job.get("before_script", []) + job["script"]), where, env)
        assert self.shell("\n".join(job.get("after_script", [])), where, env) == 0
        if job.get("artifacts", {}).get("paths") == ["out/"]:
            shutil.copytree(self.folder / where / "out", self.artifact)
        return code


def comment(number, body, ours=False):
    """With the fields of both GitHub's issue comments and GitLab's notes."""
    user = {"type": "Bot" if ours else "User", "id": OUR_USER if ours else 1}
    return {"id": number, "body": body, "user": user, "author": user}


@contextmanager
def comment_api(comments):
    """Serve the comments of pull request 5 on loopback, and yield the variables that lead there."""
    github, gitlab = "/repos/team/engine/issues", "/projects/3/merge_requests/5/notes"

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            url, token = urlsplit(self.path), self.headers["PRIVATE-TOKEN"]
            size = int(self.headers["Content-Length"] or 0)
            sent, route = json.loads(self.rfile.read(size) or "{}"), f"{self.command} {url.path}"
            status, content = 200, {"id": OUR_USER}
            if token != TOKEN and self.headers["Authorization"] != f"Bearer {TOKEN}":
                status = 401
            elif route in (f"GET {github}/5/comments", f"GET {gitlab}"):
                page, most = (int(parse_qs(url.query)[key][0]) for key in ("page", "per_page"))
                content = comments[(page - 1) * most : page * most]
            elif route in (f"POST {github}/5/comments", f"POST {gitlab}"):
                comments.append(comment(len(comments), sent["body"], ours=True))
            elif found := re.fullmatch(rf"(?:PATCH {github}/comments|PUT {gitlab})/(\d+)", route):
                comments[int(found[1])]["body"] = sent["body"]
            elif route != "GET /user":
                status = 404
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_GET = do_POST = do_PUT = do_PATCH = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {
                **{"GITHUB_API_URL": address, "GITHUB_REPOSITORY": "team/engine"},
                **{"CI_API_V4_URL": address, "GITLAB_TOKEN": TOKEN},
                **{"CI_MERGE_REQUEST_PROJECT_ID": "3", "CI_MERGE_REQUEST_IID": "5"},
            }
        finally:
            server.shutdown()

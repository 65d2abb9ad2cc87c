"""The forges on which git-paw opens requests: GitHub through `gh` and GitLab through `glab`, with their own logins."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote, urlencode, urlsplit

from paw.errors import PawError
from paw.state.project import Project
from paw.system.environment import GIT_LOCATION
from paw.system.run import Result, run, which
from paw.system.text import one_line

_SCP_LIKE = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]+):(?P<path>.+)")
_FOR_TERMINALS = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG", "GLAB_DEBUG_HTTP")
_QUIET = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",
    "NO_COLOR": "1",
}
_HOST_VARIABLES = {"gh": "GH_HOST", "glab": "GITLAB_HOST"}
# `glab config get` answers with these for every host.
_NOT_BY_HOST = ("USER", "GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN")
_GH_NO_LOGIN = 4  # gh's exit status


class Repository(NamedTuple):
    """Where a remote is on the web."""

    scheme: str
    host: str  # with its port, if the remote is reached by HTTP
    path: str  # such as acme/shop


class Request(NamedTuple):
    """An open pull request, or merge request."""

    number: int
    url: str
    base: str
    body: str


class Text(NamedTuple):
    title: str
    body: str


class Unavailable(PawError):
    """The forge will answer nothing for now, so there is no point in asking about another branch."""


class Forge(Protocol):
    """The requests to one repository from another, which is the same one unless it is a fork."""

    def find(self, branch: str) -> Request | None: ...

    def open(self, branch: str, base: str, text: Text, draft: bool) -> Request: ...

    def update(self, request: Request, base: str, body: str) -> None: ...


class GitHub:
    def __init__(self, folder: Path, target: Repository, source: Repository) -> None:
        self._api = Api("gh", folder, target.host)
        self._pulls = f"repos/{target.path}/pulls"
        self._owner = source.path.partition("/")[0]

    def find(self, branch: str) -> Request | None:
        query = urlencode({"head": f"{self._owner}:{branch}", "state": "open"})
        found = self._api.call("GET", f"{self._pulls}?{query}")
        return self._request(found[0]) if found else None

    def open(self, branch: str, base: str, text: Text, draft: bool) -> Request:
        head = f"{self._owner}:{branch}"
        fields = {"head": head, "base": base, "title": text.title, "body": text.body, "draft": draft}
        return self._request(self._api.call("POST", self._pulls, fields))

    def update(self, request: Request, base: str, body: str) -> None:
        self._api.call("PATCH", f"{self._pulls}/{request.number}", {"base": base, "body": body})

    @staticmethod
    def _request(reply: Any) -> Request:
        return Request(reply["number"], reply["html_url"], reply["base"]["ref"], reply["body"] or "")


class GitLab:
    def __init__(self, folder: Path, target: Repository, source: Repository) -> None:
        self._api = Api("glab", folder, target.host)
        self._target = self._project_id(target)
        self._source = self._target if source == target else self._project_id(source)

    def find(self, branch: str) -> Request | None:
        query = urlencode({"source_branch": branch, "state": "opened", "per_page": 100})
        for reply in self._api.call("GET", f"projects/{self._target}/merge_requests?{query}"):
            if reply["source_project_id"] == self._source:  # anyone's fork may have a branch of that name
                return self._request(reply)
        return None

    def open(self, branch: str, base: str, text: Text, draft: bool) -> Request:
        fields = {
            "source_branch": branch,
            "target_branch": base,
            "target_project_id": self._target,
            "title": f"Draft: {text.title}" if draft else text.title,
            "description": text.body,
        }
        return self._request(self._api.call("POST", f"projects/{self._source}/merge_requests", fields))

    def update(self, request: Request, base: str, body: str) -> None:
        fields = {"target_branch": base, "description": body}
        self._api.call("PUT", f"projects/{self._target}/merge_requests/{request.number}", fields)

    def _project_id(self, repository: Repository) -> int:
        return int(self._api.call("GET", f"projects/{quote(repository.path, safe='')}")["id"])

    @staticmethod
    def _request(reply: Any) -> Request:
        return Request(reply["iid"], reply["web_url"], reply["target_branch"], reply["description"] or "")


def repository(project: Project, remote: str, pushing: bool = False) -> Repository | None:
    """Return where a remote is on the web, or None if it is a folder."""
    git = project.git
    configured = git.ask("config", f"remote.{remote}.pushurl") if pushing else None
    # `insteadOf` may expand a shorthand into the forge's address, or send that address to a mirror.
    urls = [configured, git.ask("config", f"remote.{remote}.url"), git.ask("remote", "get-url", "--", remote)]
    for url in filter(None, urls):
        found = _parsed(url)
        if found and ("." in found.host or "://" in url):
            return found
    return None


def between(project: Project, target_remote: str, source_remote: str) -> Forge | None:
    """Return the forge that both remotes are on, or None if git-paw cannot open requests there."""
    target = repository(project, target_remote)
    source = repository(project, source_remote, pushing=True)
    if not target or not source or source.host != target.host:
        return None
    program = program_for(project, target.host)
    if program == "gh":
        return GitHub(project.root, target, source)
    if program == "glab":
        return GitLab(project.root, target, source)
    return None


def program_for(project: Project, host: str) -> str | None:
    """Return gh or glab, whichever is installed and meant for this host."""
    if _knows(project.root, "gh", host, "github.com", "GH_HOST"):
        return "gh"
    if _knows(project.root, "glab", host, "gitlab.com", "GITLAB_HOST"):
        return "glab"
    return None


def _knows(folder: Path, program: str, host: str, usual_host: str, variable: str) -> bool:
    """Say whether the program is there and is meant for this host. Asked about any other, it would send its token."""
    if not which(program):
        return False
    if host in (usual_host, _host_in(variable)):
        return True
    api = Api(program, folder, host)
    keys = ("user", "token") if program == "glab" else ("user",)  # glab stores no user when it is given a token
    for key in keys:
        value = api.setting("--host", host, key)
        if value and value != api.setting(key):  # a host without the setting gets the general one
            return True
    return False


def _host_in(variable: str) -> str:
    return os.environ.get(variable, "").rpartition("://")[2].rstrip("/").lower()


def _parsed(url: str) -> Repository | None:
    parts = urlsplit(url)
    scp_like = _SCP_LIKE.fullmatch(url)
    if parts.scheme in ("http", "https"):
        scheme = parts.scheme
        host = parts.netloc.rpartition("@")[2]
        path = parts.path
    elif "://" in url and parts.hostname:
        scheme = "https"
        host = _real_host(parts.hostname)
        path = parts.path
    elif "://" not in url and scp_like:
        scheme = "https"
        host = _real_host(scp_like["host"])
        path = scp_like["path"]
    else:
        return None
    return Repository(scheme, host.lower(), path.strip("/").removesuffix(".git"))


def _real_host(alias: str) -> str:
    """Look a host up in the person's ssh config, where a second account usually has an alias."""
    if alias not in ("github.com", "gitlab.com") and which("ssh"):
        settings = run(["ssh", "-G", "--", alias], check=False).out
        found = re.search(r"^hostname (.+)$", settings, re.MULTILINE)
        alias = found[1] if found else alias
    return {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}.get(alias, alias)


def _environment() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _FOR_TERMINALS + GIT_LOCATION}
    return env | _QUIET


class Api(NamedTuple):
    """A forge's REST API. `gh api` and `glab api` take the same arguments."""

    program: str
    folder: Path
    host: str

    def call(self, method: str, path: str, fields: dict[str, Any] | None = None) -> Any:
        """Send the fields on standard input, so that a task's text is never in the process list."""
        arguments = ["api", "--method", method, path]
        env = _environment()
        variable = _HOST_VARIABLES[self.program]
        if ":" not in self.host:
            arguments += ["--hostname", self.host]
        elif _host_in(variable) != self.host:  # --hostname takes no port
            env[variable] = self.host
        if fields:
            arguments += ["--header", "Content-Type: application/json", "--input", "-"]
        result = self._run(arguments, env, json.dumps(fields) if fields else None)
        if result.code:
            raise self._failure(result)
        try:
            return json.loads(result.out)
        except ValueError as error:  # such as a proxy's page for signing in
            raise Unavailable(f"{self.host} did not answer with JSON; check `{self.program} auth status`") from error

    def setting(self, *arguments: str) -> str:
        """Return a value of the program's config file, or an empty string."""
        env = {name: value for name, value in _environment().items() if name not in _NOT_BY_HOST}
        result = self._run(["config", "get", *arguments], env)
        return "" if result.code else result.out.strip()

    def _run(self, arguments: list[str], env: dict[str, str], input: str | None = None) -> Result:
        return run([self.program, *arguments], cwd=self.folder, env=env, input=input, timeout=120, check=False)

    def _failure(self, result: Result) -> PawError:
        said = one_line(f"{result.err} {result.out}".strip() or f"exit {result.code}", 400)
        if "rate limit" in said.lower() or "HTTP 429" in said:
            return Unavailable(f"the rate limit of {self.host} has been reached; try again later")
        no_login = result.code == _GH_NO_LOGIN if self.program == "gh" else "Unauthenticated" in said
        if no_login or "HTTP 401" in said:
            login = f"{self.program} auth login --hostname {self.host}"
            return Unavailable(f"{self.program} is not logged in; run `{login}`, then try again")
        return PawError(f"{self.program} failed: {said}")

"""Replies that the stand-in server of tests/automation does not give, from a scripted gh."""

import json

import pytest

from paw.errors import PawError
from paw.system.gh import Check, GitHub, RateLimited

FORBIDDEN = {"type": "FORBIDDEN", "message": "Resource not accessible by integration"}


@pytest.fixture
def replying(fp, tmp_path):
    """Gives a GitHub whose next call of `gh api` prints this."""

    def replying(out, err="", code=1):
        fp.register(["gh", "repo", "view", fp.any()], stdout='{"url": "https://example.com/acme/shop"}')
        text = out if isinstance(out, str) else json.dumps(out)
        fp.register(["gh", "api", fp.any()], stdout=text, stderr=err, returncode=code)
        return GitHub(tmp_path)

    return replying


def job(number, workflow, conclusion):
    suite = {"workflowRun": workflow and {"event": "push", "workflow": {"name": workflow}}}
    run = {"databaseId": number, "name": "test", "status": "COMPLETED", "conclusion": conclusion}
    return run | {"detailsUrl": None, "checkSuite": suite}


def with_checks(*nodes):
    contexts = {"nodes": nodes, "pageInfo": {"hasNextPage": False}}
    pull = {"commits": {"nodes": [{"commit": {"statusCheckRollup": {"contexts": contexts}}}]}}
    return {"data": {"repository": {"pullRequest": pull}}, "errors": [FORBIDDEN]}


def test_a_refused_check_is_not_taken_to_pass(replying):
    checks = replying(with_checks(job(1, "Linux", "SUCCESS"), None)).checks(1)
    assert [check.outcome for check in checks] == ["pass", "fail"]


def test_checks_of_every_kind(replying):
    status = {"context": "ci/build", "state": "ERROR", "targetUrl": "https://example.com/1"}
    nodes = [status, None, job(3, "Linux", "SUCCESS"), job(2, "Linux", "CANCELLED"), job(1, "macOS", "STALE")]
    assert replying(with_checks(*nodes, job(4, None, "SKIPPED"))).checks(1) == [
        Check("ci/build", "fail", "https://example.com/1", "error"),
        Check("test", "fail", "", "stale"),
        Check("test", "pass", "", "success"),
        Check("test", "pass", "", "skipped"),
    ]


def test_a_refused_branch_is_left_out(replying):
    github = replying({"data": {"repository": {"b0": None, "b1": {"nodes": [None]}}}, "errors": [FORBIDDEN] * 2})
    assert github.pulls(["a", "b"], set) == {"b": []}
    assert github.refusals == [FORBIDDEN["message"]]


@pytest.mark.parametrize(
    ("out", "err", "error", "said"),
    [
        ("<html>", "gh: HTTP 502", PawError, "HTTP 502"),
        ("", "gh: HTTP 429", RateLimited, "rate limit"),
        ({"message": "Bad credentials"}, "gh: Bad credentials (HTTP 401)", PawError, "gh auth login"),
        ({"data": {"repository": None}, "errors": [FORBIDDEN]}, "gh: SAML enforcement", PawError, "SAML"),
        ({"data": {"repository": {}}, "errors": [{"type": "RATE_LIMITED"}]}, "gh: rate limit", RateLimited, "rate"),
    ],
)
def test_a_reply_that_is_no_answer_is_an_error(replying, out, err, error, said):
    with pytest.raises(error, match=said):
        replying(out, err).pulls(["a"], set)

"""Our readings of the forges' answers, held against the published specs and not against the simulator."""

import gzip
import json

import msgspec
import pytest
from msgspec import inspect

from pipeline_worker.forge.github import changes, ci, payloads, repository

SCHEMAS = {
    "activity": changes.Activity,
    "branch-with-protection": repository.BranchPayload,
    "check-annotation": ci.Annotation,
    "check-run": ci.Check,
    "commit": changes.Authorship,
    "content-file": repository.Entry,
    "full-repository": payloads.Repository,
    "installation-token": payloads.Grant,
    "integration": payloads.App,
    "issue": payloads.IssuePayload,
    "issue-comment": payloads.Posted,
    "job": ci.RunJob,
    "pull-request": payloads.PullRequest,
    "pull-request-review": payloads.Review,
    "pull-request-review-comment": payloads.Posted,
    "pull-request-simple": payloads.PullRequest,
    "repository-collaborator-permission": repository.Permission,
    "simple-commit-status": ci.Status,
    "workflow-run": ci.Run,
}
SAMPLES = {"integer": 1, "number": 1, "boolean": True, "string": "2026-01-02T03:04:05Z"}


@pytest.fixture(scope="module")
def schemas(data):
    spec = gzip.decompress((data / "forges/specs/github-rest.openapi.json.gz").read_bytes())
    return json.loads(spec)["components"]["schemas"]


def barest(schema, schemas, *, optional, top=False):
    """An answer with a null wherever the spec allows one, with or without its optional fields."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    if schema.get("nullable") and not top:
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return barest(choices[-1], schemas, optional=optional, top=True)
    if schema.get("type") == "array":
        return [barest(schema["items"], schemas, optional=optional, top=True)]
    if schema.get("type") in SAMPLES:
        return SAMPLES[schema["type"]]
    fields = schema.get("properties", {})
    wanted = fields if optional else schema.get("required", [])
    return {name: barest(fields[name], schemas, optional=optional) for name in wanted if name in fields}


@pytest.mark.parametrize("optional", [False, True])
@pytest.mark.parametrize("name", SCHEMAS)
def test_the_barest_answer_that_github_may_give_is_read(schemas, name, optional):
    answer = barest(schemas[name], schemas, optional=optional, top=True)

    assert isinstance(msgspec.convert(answer, SCHEMAS[name], strict=False), SCHEMAS[name])


def test_every_field_that_we_read_exists(schemas):
    known = {}
    for name, shape in SCHEMAS.items():
        known.setdefault(shape, set()).update(schemas[name]["properties"])

    for shape, names in known.items():
        assert {field.encode_name for field in inspect.type_info(shape).fields} <= names, shape


def test_real_pull_requests_are_read(data):
    files = list((data / "forges/github").glob("pull_request.*.json"))
    assert files
    for file in files:
        event = json.loads(file.read_bytes())

        change = msgspec.convert(event["pull_request"], payloads.PullRequest).change(
            event["repository"]["id"]
        )

        assert (change.number, change.head) == (event["number"], event["pull_request"]["head"]["sha"])

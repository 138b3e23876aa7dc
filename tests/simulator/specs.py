"""Holds a simulated forge's recorded traffic against the published specs.

Call `check_against_specs(forge, data)` at the end of a story. Each spec is loaded once, when first needed.
"""

import gzip
import json
import re
from functools import cache

import graphql
from graphql.execution.values import get_variable_values
from jsonschema import Draft7Validator

from pipeline_worker.simulator.graph import schema as served_schema

# GitLab's documented routes that its partial spec leaves out.
GITLAB_GAPS = [
    r"GET /api/v4/(user|users|users/\d+)",
    r"GET /api/v4/projects/[^/]+/push_rule",
    r"GET /api/v4/projects/[^/]+/(merge_requests|issues)/\d+/resource_label_events",
    r"(GET|POST|PUT) /api/v4/projects/[^/]+/issues(/\d+)?",
    r"(GET|POST) /api/v4/projects/[^/]+/merge_trains/merge_requests/\d+",
    r"\w+ /api/v4/projects/[^/]+/(merge_requests|issues)/\d+(/discussions(/\w+)?)?/notes(/\d+)?",
    r"\w+ /api/v4/projects/[^/]+/(merge_requests|issues)/\d+/discussions(/\w+)?",
]
_passed = set()


def check_against_specs(forge, data):
    found = violations(forge, data)
    assert not found, "\n".join(found)


def violations(forge, data):
    checks = {
        ("github", "rest"): _check_github_rest,
        ("github", "graphql"): _check_github_graphql,
        ("gitlab", "rest"): _check_gitlab_path,
    }
    found = []
    for request in forge.requests:
        if check := checks.get((forge.name, request.kind)):
            found += [f"{request}: {problem}" for problem in check(request, data)]
    return list(dict.fromkeys(found))


def read_spec(data, name):
    return gzip.decompress((data / "forges" / "specs" / name).read_bytes()).decode()


def resolve(spec, node):
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = spec["components"][section][name]
    return node.get("else", node)


def _pattern(template, *, spanning=()):
    def part(match):
        return ".+" if match[1] in spanning else "[^/]+"

    return re.sub(r"\{([^}]+)\}", part, template.replace(".", r"\."))


# GitHub's REST API


def _or_null(schema):
    return {"if": {"type": "null"}, "else": schema}


@cache
def _github_rest(data):
    """As plain JSON Schema, corrected where GitHub is known to answer otherwise."""
    text = read_spec(data, "github-rest.openapi.json.gz")
    spec = json.loads(text, object_hook=lambda node: _or_null(node) if node.get("nullable") is True else node)
    fields = {
        name: resolve(spec, schema).get("properties")
        for name, schema in spec["components"]["schemas"].items()
    }
    # An account is a user or an enterprise, never both.
    account = fields["installation"]["account"]["else"]
    account["anyOf"] = account.pop("allOf")
    # Null for a deleted fork, and for an outdated comment.
    heads = [fields[name]["head"]["properties"] for name in ("pull-request", "pull-request-simple")]
    for holder, name in [
        *((head, "repo") for head in heads),
        (fields["pull-request-review-comment"], "line"),
    ]:
        holder[name] = _or_null(holder[name])
    return spec


@cache
def _github_operation(data, method, path):
    """The most literal of the templates that fit."""
    # Redirects and `Link` headers name a repository by its id, which the spec does not describe.
    path = re.sub(r"^/repositories/\d+", "/repos/owner/name", path.removeprefix("/api/v3"))
    paths, root = _github_rest(data)["paths"], "/" + path.split("/")[1]
    fitting = [
        template
        for template, item in paths.items()
        if method in item and template.startswith(root)
        if all(word in path for word in re.split(r"\{.*?\}", template))
        if re.fullmatch(_pattern(template, spanning=("path", "branch", "ref")), path)
    ]
    best = max(fitting, key=lambda template: len(re.sub(r"\{.*?\}", "", template)), default=None)
    return best and paths[best][method]


def _skeleton(value):
    """Equal for values that a schema cannot tell apart, so that each kind is validated once."""
    if isinstance(value, dict):
        return tuple((key, _skeleton(item)) for key, item in value.items())
    if isinstance(value, list):
        return frozenset(map(_skeleton, value))
    return value if isinstance(value, str) and re.fullmatch(r"[A-Za-z_+-]{1,30}", value) else type(value)


def _invalid(spec, schema, value):
    key = id(schema), _skeleton(value)
    if key in _passed:
        return []
    errors = Draft7Validator({**schema, "components": spec["components"]}).iter_errors(value)
    problems = [f"{error.json_path}: {error.message[-300:]}" for error in errors]
    if not problems:
        _passed.add(key)
    return problems


def _json_schema(spec, holder):
    return resolve(spec, holder).get("content", {}).get("application/json", {}).get("schema")


def _undeclared(spec, schema, value):
    """Fields that GitHub would silently ignore."""
    schema = resolve(spec, schema)
    if isinstance(value, list) and "items" in schema:
        return [name for item in value for name in _undeclared(spec, schema["items"], item)]
    if not isinstance(value, dict) or "properties" not in schema:
        return []
    known = schema["properties"]
    nested = [name for key in value.keys() & known for name in _undeclared(spec, known[key], value[key])]
    return [*(value.keys() - known), *nested]


def _check_github_query(spec, operation, request):
    parameters = [resolve(spec, parameter) for parameter in operation.get("parameters", ())]
    declared = {p["name"]: resolve(spec, p["schema"]) for p in parameters if p["in"] == "query"}
    for name, text in request.query:
        if name not in declared:
            yield f"no query parameter `{name}`"
        else:
            typed = declared[name].get("type") != "string" and re.fullmatch(r"\d+|true|false", text)
            value = json.loads(text) if typed else text
            yield from (f"query `{name}` {problem}" for problem in _invalid(spec, declared[name], value))


def _check_github_rest(request, data):
    spec = _github_rest(data)
    if not (operation := _github_operation(data, request.method.lower(), request.path)):
        yield "no such operation"
        return
    yield from _check_github_query(spec, operation, request)
    body = operation.get("requestBody", {})
    if (schema := _json_schema(spec, body)) and (request.json is not None or body.get("required")):
        yield from (f"request {problem}" for problem in _invalid(spec, schema, request.json))
        yield from (f"no request field `{name}`" for name in _undeclared(spec, schema, request.json))
    elif request.json:
        yield "takes no body"
    # The spec lists only some of each operation's errors and redirects.
    if 200 <= request.status < 300:
        if not (response := operation["responses"].get(str(request.status))):
            yield f"never answers {request.status}"
        elif request.answer is not None and (schema := _json_schema(spec, response)):
            yield from (f"answer {problem}" for problem in _invalid(spec, schema, request.answer))


# GitHub's GraphQL API


@cache
def github_schema(data):
    # Descriptions are most of the file, and parsing them is most of the cost.
    text = re.sub(r'(?s)""".*?"""', "", read_spec(data, "github-schema.graphql.gz"))
    return graphql.build_schema(text, assume_valid=True, no_location=True)


def _members(kind):
    def describe(member):
        return str(getattr(member, "type", ""))

    members = getattr(kind, "fields", None) or getattr(kind, "values", {})
    found = {(name, describe(member)) for name, member in members.items()}
    for name, member in members.items():
        found |= {(f"{name}({key}:)", describe(value)) for key, value in getattr(member, "args", {}).items()}
    return found


@cache
def inventions(data):
    """What the served schema has and GitHub's lacks. With none, answers that fit ours fit GitHub's."""
    published = github_schema(data).type_map
    return [
        f"GitHub has no {name}.{member}: {kind}"
        for name, served in served_schema("github").type_map.items()
        for member, kind in sorted(_members(served) - _members(published.get(name)))
    ]


@cache
def _github_document(data, query):
    document = graphql.parse(query)
    return document, [error.message for error in graphql.validate(github_schema(data), document)]


def _check_github_graphql(request, data):
    document, problems = _github_document(data, request.json["query"])
    yield from [*problems, *inventions(data)]
    if not problems:
        definitions = graphql.get_operation_ast(document).variable_definitions or ()
        variables = get_variable_values(github_schema(data), definitions, request.json.get("variables") or {})
        if isinstance(variables, list):
            yield from (error.message for error in variables)


# GitLab


@cache
def _gitlab_operations(data):
    """Read by line, because a YAML parser takes many seconds over this file."""
    operations, template = [], ""
    text = read_spec(data, "gitlab-openapi_v2.2025-03.yaml.gz")
    for path, method in re.findall(r'(?m)^  (?:\? )?"(/api/.*)"|^  [ :] (get|post|put|delete|patch):', text):
        template = path or template
        if method:
            operations.append((method.upper(), template))
    return operations


@cache
def _is_gitlab_route(data, method, path):
    if any(re.fullmatch(gap, f"{method} {path}") for gap in GITLAB_GAPS):
        return True
    return any(
        re.fullmatch(_pattern(template), path)
        for verb, template in _gitlab_operations(data)
        if verb == method and all(word in path for word in re.split(r"\{.*?\}", template))
    )


def _check_gitlab_path(request, data):
    if not _is_gitlab_route(data, request.method, request.path):
        yield "no such operation"

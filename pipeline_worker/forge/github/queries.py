"""What only GraphQL can tell us or do."""

_COMMENT = """fullDatabaseId body url createdAt updatedAt publishedAt lastEditedAt
author { __typename login ... on User { databaseId } ... on Bot { databaseId } }"""
_REVIEWED = f"{_COMMENT} state"


def _page(connection: str, fields: str, after: str = "") -> str:
    arguments = f"first: 100, after: ${after}" if after else "first: 100"
    return f"{connection}({arguments}) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {fields} }} }}"


def _about_pull_request(name: str, fields: str, variables: str = "") -> str:
    return (
        f"query {name}($owner: String!, $name: String!, $number: Int!{variables}) "
        f"{{ repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"
    )


def _mutation(name: str, result: str = "clientMutationId") -> str:
    title = name[0].upper() + name[1:]
    return f"mutation {title}($input: {title}Input!) {{ {name}(input: $input) {{ {result} }} }}"


CONNECTIONS = {
    "comments": _COMMENT,
    "reviews": _REVIEWED,
    "reviewThreads": "id path line originalLine isResolved isOutdated "
    + "resolvedBy { __typename login databaseId } "
    + _page("comments", _REVIEWED),
}


def conversation(connections: list[str]) -> str:
    """A page of each of these lists. Each has a cursor, in a variable with the list's name."""
    pages = " ".join(_page(name, CONNECTIONS[name], after=name) for name in connections)
    return _about_pull_request("Conversation", pages, "".join(f", ${name}: String" for name in connections))


THREAD_COMMENTS = (
    "query ThreadComments($id: ID!, $after: String) { node(id: $id) { ... on PullRequestReviewThread { "
    + _page("comments", _REVIEWED, after="after")
    + " } } }"
)
MERGE_STATE = _about_pull_request(
    "MergeState",
    "id headRefOid merged mergeStateStatus isMergeQueueEnabled isInMergeQueue autoMergeRequest { enabledAt }",
)
QUEUE_STATE = _about_pull_request("QueueState", "isInMergeQueue")
SIGNATURE_RULE = """query SignatureRule($owner: String!, $name: String!, $ref: String!) {
repository(owner: $owner, name: $name) {
ref(qualifiedName: $ref) { refUpdateRule { requiresSignatures } } } }"""

RESOLVE_THREAD = _mutation("resolveReviewThread")
ADD_REACTION = _mutation("addReaction")
ENABLE_AUTO_MERGE = _mutation("enablePullRequestAutoMerge")
DISABLE_AUTO_MERGE = _mutation("disablePullRequestAutoMerge")
ENQUEUE = _mutation("enqueuePullRequest")
CREATE_COMMIT = _mutation("createCommitOnBranch", "commit { oid }")
MAKE_DRAFT = _mutation("convertPullRequestToDraft")
MARK_READY = _mutation("markPullRequestReadyForReview")
LAST_EDIT = """query LastEdit($owner: String!, $name: String!, $number: Int!) {
repository(owner: $owner, name: $name) {
issue(number: $number) { lastEditedAt editor { ... on User { databaseId } } } } }"""

"""What only GitLab refuses, and what it does with text."""

import pytest

MR = "~/merge_requests/1"


@pytest.fixture
def forge_name():
    return "gitlab"


async def position(scene, **fields):
    paths = {"old_path": "rows.txt", "new_path": "rows.txt", "position_type": "text"}
    return (await scene.get(MR))["diff_refs"] | paths | fields


@pytest.mark.parametrize("options", [{"prefix": "/gitlab"}])
async def test_a_subgroup_under_a_prefix_goes_by_its_encoded_path(scene):
    scene.repo.rename("acme/tools/deep/shop")

    assert scene.forge.environment()["PIPELINE_WORKER_GITLAB__URL"].endswith("/gitlab")
    assert (await scene.get("/projects/acme%2Ftools%2Fdeep%2Fshop"))["id"] == scene.repo.id
    assert (await scene.shell("git ls-remote $REMOTE"))[0] == 0
    assert (await scene.call("GET /projects/acme/tools/deep/shop")).status == 404
    assert (await scene.call(f"GET {scene.forge.url.removesuffix('/gitlab')}/api/v4/user")).status == 404


async def test_an_inherited_member_is_found_only_with_all(scene):
    scene.repo.grant(scene.outsider, "write", inherited=True)

    assert (await scene.call(f"GET ~/members/{scene.outsider.id}")).status == 404
    assert (await scene.get(f"~/members/all/{scene.outsider.id}"))["access_level"] == 30


async def test_a_position_must_carry_the_right_line_numbers(scene):
    await scene.open_change()
    good = [
        {"new_line": 10},
        {"old_line": 10},
        {"old_line": 11, "new_line": 12},
        {"old_line": 20, "new_line": 21},
    ]
    bad = [
        {"new_line": 12},
        {"old_line": 12, "new_line": 12},
        {"old_line": 10, "new_line": 10},
        {"old_line": 90, "new_line": 91},
        {"new_line": 10, "old_path": None},
        {"new_line": 10, "head_sha": "1" * 40},
    ]

    bodies = [{"body": "Look", "position": await position(scene, **fields)} for fields in good + bad]

    statuses = [(await scene.call(f"POST {MR}/discussions", body)).status for body in bodies]
    assert statuses == [201] * len(good) + [400] * len(bad)


async def test_publishing_drops_a_bad_draft_silently_and_reopens_a_thread_replied_to(scene):
    change = await scene.open_change()
    thread = await change.add_thread(scene.maintainer, "rows.txt", 10, "Why?")
    await thread.resolve(scene.maintainer)
    for draft in [
        {"note": "Good", "position": await position(scene, new_line=11)},
        {"note": "Bad", "position": await position(scene, new_line=20)},
        {"note": "Reply\n/label ~seen", "in_reply_to_discussion_id": thread.id},
    ]:
        assert (await scene.call(f"POST {MR}/draft_notes", draft)).status == 201

    assert (await scene.call(f"POST {MR}/draft_notes/bulk_publish")).status == 204

    assert [note.body for note in change.notes] == ["Why?", "Good", "Reply"]
    assert (thread.resolved, change.labels, await scene.get(f"{MR}/draft_notes")) == (False, ["seen"], [])


@pytest.mark.parametrize("text", ["Done.\n/merge", "Done.\n\n/MERGE", "Done.\r\n/mer\rge\r\n"])
async def test_a_quick_action_really_runs(scene, text):
    change = await scene.open_change()

    await scene.post_comment(text)

    assert (change.state, [comment.body for comment in change.bot_comments]) == ("merged", ["Done."])
    assert scene.forge.quick_actions == [(scene.forge.bot, "/merge")]


async def test_a_command_in_code_or_a_quote_or_escaped_is_text(scene):
    change = await scene.open_change()
    text = "```\n/merge\n```\n\n> /merge\n\n\\/merge\n /merge\n/usr/bin/merge\n\n<div>\n/merge\n</div>"

    await scene.post_comment(text)

    assert (change.state, change.bot_comments[0].body, scene.forge.quick_actions) == ("open", text, [])


async def test_a_note_of_commands_alone_is_not_stored_and_edits_run_commands_too(scene):
    change = await scene.open_change()

    only_commands = await scene.post_comment("/approve")
    note = (await scene.post_comment("Working")).json
    await scene.call(f"PUT {MR}/notes/{note['id']}", {"body": "Done\n/close"})

    assert (only_commands.status, "id" in only_commands.json) == (202, False)
    assert (len(change.approvals), change.state, len(change.bot_comments)) == (1, "closed", 1)


async def test_approval_is_pinned_and_every_other_refusal_is_a_401(scene):
    change = await scene.open_change()
    await scene.open_change("ours", scene.forge.bot)

    shas = ("1" * 40, change.head, change.head)
    assert [(await scene.call(f"POST {MR}/approve", {"sha": sha})).status for sha in shas] == [409, 201, 401]
    assert (await scene.call("POST ~/merge_requests/2/approve")).status == 401
    assert [(await scene.call(f"POST {MR}/unapprove")).status for _ in range(2)] == [201, 404]


@pytest.mark.parametrize(("merge_role", "status"), [("maintain", 401), ("none", 401), ("write", 200)])
async def test_a_developer_merges_into_a_protected_branch_only_where_allowed(scene, merge_role, status):
    scene.repo.protect("main", merge_role=merge_role)
    await scene.open_change()

    assert (await scene.get("~/repository/branches/main"))["developers_can_merge"] == (status == 200)
    assert (await scene.call("GET ~/protected_branches")).status == 403
    assert (await scene.call(f"PUT {MR}/merge")).status == status


async def test_a_commit_by_api_notices_only_changes_to_its_own_files(scene):
    change = await scene.open_change()
    seen = change.head
    await change.push(scene.author, {"other.txt": "other\n"})
    action = {"action": "update", "file_path": "rows.txt", "content": "new\n", "last_commit_id": seen}
    body = {"branch": "feature", "commit_message": "Fix it", "actions": [action]}

    assert [(await scene.call("POST ~/repository/commits", body)).status for _ in range(2)] == [201, 400]
    assert [await change.read(path) for path in ("rows.txt", "other.txt")] == ["new\n", "other\n"]

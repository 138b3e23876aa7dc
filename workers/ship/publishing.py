"""From checked files to a commit, an open change, and the run that sees it through."""

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.engine.run import Output, Run
from pipeline_worker.forge.markers import key_in
from pipeline_worker.git.diff import FILE, Entry
from pipeline_worker.git.repository import terminated
from pipeline_worker.model import Value
from pipeline_worker.standing import Status, Title
from pipeline_worker.store.lane import Signal, Subject
from pipeline_worker.text.markdown import prose
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.ship.capture import changes, spare_index
from workers.ship.changelog import with_bullet
from workers.ship.committing import as_the_users, through_hooks
from workers.ship.home import Home, home_of, share
from workers.ship.tidying import tidy_tree
from workers.ship.values import Captured, CleanedEarly, Intent, OwnWork, SecretsAllowed, Shipment, UsersHead
from workers.steps.checkout import current_commit
from workers.steps.checks import failures_text, project_checks, run_checks
from workers.steps.drafts import make_draft
from workers.steps.propose import Opened, Proposal
from workers.values import Draft, Head, OnBranch, Request

CHANGELOG = "CHANGELOG.md"


def carried(run: Run) -> list[Value]:
    """What `land` takes over from the run before it."""
    kinds: list[type[Value]] = [Shipment, Captured, Intent, Title, Request, CleanedEarly]
    return [*filter(None, map(run.latest, kinds)), *run.all(OnBranch), *run.all(SecretsAllowed)]


@action("check-work", "passed", "failed", slow=True)
async def check_work(context: Context, arguments: Arguments) -> Done:
    """Builds, lints and tests the user's own work, and stops at the first failure."""
    shipment, work = context.need(Shipment), context.need(OwnWork)
    if shipment.adopted and shipment.follows and work.commit == work.base:
        return Done("passed", note="The change is open already, so CI decides.")
    said = []
    for check in await project_checks(context):
        [result] = await run_checks(context, current_commit(context), [check], again=True)
        if result.state == "failed":
            text = paragraphs(
                f"**The {check.name} check fails, so I have not pushed.**", failures_text([result], 40)
            )
            return Done("failed", Status(text), note=f"{check.name} fails.")
        passed = result.state == "passed"
        said.append(f"{check.name} passes" if passed else f"{check.name} was NOT run ({result.reason})")
    none = "No check was found, so none ran. Set local.build, local.lint or local.test."
    return Done("passed", note=f"{', '.join(said)}." if said else none)


@action("commit-work", slow=True)
async def commit_work(context: Context, arguments: Arguments) -> Done:
    """Makes the user's files one commit, on top of any commits of their own."""
    work, intent, home = context.need(OwnWork), context.need(Intent), await home_of(context)
    tree, below = await home.clone.tree(work.commit), await home.clone.tree(work.parent)
    proposal = Proposal(intent.branch, intent.subject, intent.description)
    if tree == below and work.parent == work.base:
        return Done("done", Head(work.base), Draft(work.base), proposal)
    if context.services.settings.local.update_changelog and tree != below:
        tree = await _with_changelog(home, tree, intent)
        await share(context, await home.clone.stand_in(tree, work.parent))
    await upload_large_files(home, work)
    nothing = await context.services.records.put_blob(b"")
    own = (
        Draft(work.base, work.parent, below, nothing, nothing)
        if work.parent != work.base
        else Draft(work.base)
    )
    context.run.record("based", [Head(work.base), own], context.now())
    draft, unsigned = await make_draft(context, tree, intent.subject, intent.summary, on_top=True), ""
    if tree != below:
        hooked = await through_hooks(context, draft, work.parent)
        if hooked.tree not in (tree, below):
            await share(context, await home.clone.stand_in(hooked.tree, work.parent))
            draft = await make_draft(context, hooked.tree, intent.subject, intent.summary, on_top=True)
        draft, unsigned = await as_the_users(context, draft, work.parent, hooked.message)
    note = f"{draft.commit[:7]} {draft.summary}" + f".{unsigned}" * bool(unsigned)
    return Done("done", replace(draft, in_context=work.agents_part), proposal, note=note)


async def _with_changelog(home: Home, tree: str, intent: Intent) -> str:
    names = (await home.place.git("ls-tree", "-z", "--name-only", tree)).split(b"\0")
    name = next((one for one in names if one.lower() == CHANGELOG.lower().encode()), CHANGELOG.encode())
    listed = await home.place.git("ls-tree", tree, name.decode())
    if listed and not listed.startswith(b"100"):  # a link or a folder
        return tree
    content = with_bullet(await home.clone.read(tree, name.decode()) or b"", intent.type, intent.subject)
    blob = (await home.place.git("hash-object", "-w", "--stdin", stdin=content)).decode().strip()
    async with spare_index(home.place) as index:
        await index.git("read-tree", tree)
        await index.put([Entry(FILE, listed[:6].decode() or FILE, blob, "M", name, name)])
        return await index.tree()


async def upload_large_files(home: Home, work: OwnWork) -> None:
    """What Git LFS's own hook would do before a push."""
    paths = terminated(await changes(home.place, work.base, work.commit))
    if b"\0filter\0lfs\0" in await home.place.git("check-attr", "-z", "--stdin", "filter", stdin=paths):
        await home.place.git("lfs", "push", home.place.remote_name, work.commit)


async def _describe(context: Context) -> str:
    """Adds a follow-up to the description of a change that was open, or rewrites an adopted one's."""
    shipment, intent, opened = context.need(Shipment), context.need(Intent), context.need(Opened)
    if not shipment.follows:
        return ""
    change, writes = await context.forge.change(opened.number), context.writes
    if not shipment.adopted:
        text = paragraphs(f"### 🔁 Follow-up: {prose(intent.subject)}", intent.description)
        await writes.append_to_change(change, f"follow-up:{shipment.id}", text)
        return "Added a follow-up to the description."
    if change.description.strip() and not key_in(change.description):
        earlier = f"I have rewritten the description. It used to read:\n\n---\n\n{change.description}"
        await writes.ensure_comment(change.number, f"description:{shipment.id}", earlier)
    await writes.edit_change(change, description=intent.description)
    return "Rewrote the description."


@action("start-landing")
async def start_landing(context: Context, arguments: Arguments) -> Done:
    """Describes a change that was open already, cleans early if the user wants that, and starts `land`."""
    shipment, opened, repo = context.need(Shipment), context.need(Opened), context.subject.repo
    local, notes = context.services.settings.local, [await _describe(context)]
    touched = context.draft.files if context.draft and shipment.follows and not shipment.adopted else None
    inputs = [
        *carried(context.run),
        UsersHead(opened.commit, opened.url, local.review, touched, not shipment.builds_on),
    ]
    if local.cleanup_early:
        notes += await tidy_tree(context, opened.branch, opened.commit)
        inputs.append(CleanedEarly())
    if await context.services.runs.get(shipment.id) is None:
        subject, outputs = Subject(repo, opened.branch, repo.id, opened.number), tuple(map(Output.of, inputs))
        start = Signal(
            "start", subject, context.now(), f"land:{shipment.id}", "land", outputs, run=shipment.id
        )
        await context.services.lanes.send([start])
    return Done(note=" ".join(filter(None, notes)))

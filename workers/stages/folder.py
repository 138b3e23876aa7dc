"""Where there is no forge, the approved work goes into the user's own folder."""

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.stages import Delivered
from pipeline_worker.standing import Result, Status
from pipeline_worker.text.markdown import listed
from workers.context import Context
from workers.local.values import Started, in_place
from workers.stages.values import approved_writing


@action("apply-to-folder")
async def apply_to_folder(context: Context, arguments: Arguments) -> Done:
    """Applies a pipeline's approved patch to the folder where it was started, whole or not at all."""
    draft = approved_writing(context).draft
    if draft is None or not in_place(context):
        raise NeedsPerson("`apply-to-folder` takes approved work, in a folder that has no forge.")
    git = await (await context.code.clone()).objects.having()
    patch, env = (
        await context.services.records.blob(draft.patch),
        {"GIT_WORK_TREE": context.need(Started).folder},
    )
    applied = await git.attempt("apply", "--whitespace=nowarn", stdin=patch, env=env)
    # An earlier try may have applied it already.
    if applied.status and (await git.attempt("apply", "--reverse", "--check", stdin=patch, env=env)).status:
        raise NeedsPerson(
            "The approved patch no longer fits this folder, so I have changed nothing. "
            f"Put your own edits aside, and go on. Git says: {applied.stderr.strip()[:500]}"
        )
    text = f"There is no forge here, so I have changed {listed(draft.files)} in the folder, uncommitted."
    return Done(
        "done", Delivered(text), Status(f"**All seven stages are approved.** {text}"), Result("applied")
    )

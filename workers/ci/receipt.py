"""The status comment: what failed, what changed, what was proved, and what it cost."""

from collections import defaultdict

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.standing import consent_to
from pipeline_worker.text.markdown import code, link, listed, prose
from pipeline_worker.text.wording import paragraphs
from workers.ci import messages
from workers.ci.attempts import Attempt
from workers.ci.diagnosis import Diagnosis, Failure
from workers.ci.repair import Explained
from workers.context import Context
from workers.steps.checks import Verdict
from workers.steps.guard import Objection
from workers.steps.push import Pushed
from workers.steps.report import Told, footer, standing, tell_in_status_comment
from workers.steps.typed_commands import for_its_reader
from workers.values import Draft

MAX_CAUSES = 3
MAX_JOBS_NAMED = 4


class Speaker(Value):
    """When the newest run that has written the status comment began."""

    began: float


@action("report-ci")
async def report_ci(context: Context, arguments: Arguments) -> Done:
    run, speaker = context.run, context.note(Speaker) or Speaker(0)
    began = run.history[0].at
    if run.state == "stopped" and speaker.began > began:
        return Done()  # its successor's news matters more than its own end
    headline = await standing(context)
    if not headline and context.latest(Told):
        headline = messages.NOTHING_LEFT if run.ended else messages.CARRYING_ON
    if headline:
        account = await receipt(context)
        if account and run.state == "stopped" and context.change.head != context.head:
            headline += f" {messages.about_old_head(context.head)}"
        await tell_in_status_comment(context, paragraphs(for_its_reader(context, headline), account))
        context.keep(Speaker(max(began, speaker.began)))
    return Done()


async def receipt(context: Context) -> str:
    """One part for each commit whose CI failed, so that every claim stands beside the patch it is about."""
    diagnoses = {diagnosis.head: diagnosis for diagnosis in context.all(Diagnosis)}
    if not diagnoses:
        return ""
    return paragraphs(
        *(_round(context, diagnosis) for diagnosis in diagnoses.values()), await _footer(context)
    )


def _round(context: Context, diagnosis: Diagnosis) -> str:
    head = diagnosis.head
    lines = _causes(diagnosis)
    if diagnosis.inherited:
        lines.append("**Left alone:** what also fails on the target branch.")
    pushed = next((one for one in context.all(Pushed) if one.draft.base == head), None)
    draft = pushed.draft if pushed else context.draft
    if draft and draft.base == head:
        what = f"**Changed** in {pushed.commit[:7]}" if pushed else "**Patched**, but not pushed"
        consent = consent_to(context.root, draft.patch)
        by = f", after `{consent.verb}` from {code(consent.login)}" if consent else ""
        lines += [f"{what}{by}: {listed(draft.files)}", _evidence(context, draft)]
    explained = next((one.text for one in reversed(context.all(Explained)) if one.base == head), "")
    quoted = "\n".join(f"> {line}" for line in prose(explained, 1000).splitlines())
    called_out = pushed.worth_a_look if pushed else ""
    return paragraphs("\n".join(f"- {line}" for line in lines), quoted, called_out)


def _causes(diagnosis: Diagnosis) -> list[str]:
    """A line for each, with its jobs. Those that we can fix come first."""
    fixable, by_headline = diagnosis.fixable, defaultdict(list)
    for failure in sorted(diagnosis.failures, key=lambda one: one not in fixable):
        by_headline[failure.found.headline].append(failure)
    groups = list(by_headline.values())
    lines = [f"**Cause** on {diagnosis.head[:7]}: {_cause(group)}" for group in groups[:MAX_CAUSES]]
    if rest := [failure for group in groups[MAX_CAUSES:] for failure in group]:
        lines.append(f"**Also failed:** {_jobs(rest)}")
    return lines


def _cause(failures: list[Failure]) -> str:
    headline, jobs = failures[0].found.headline, _jobs(failures)
    cause = f"{code(headline[:200])} in {jobs}" if headline else f"not in the log of {jobs}"
    if any(one.found.cut for one in failures):
        return f"{cause}. The runner cut the log short, so the real cause may be missing"
    return cause


def _jobs(failures: list[Failure]) -> str:
    links = ", ".join(link(one.job.name, one.job.url) for one in failures[:MAX_JOBS_NAMED])
    more = len(failures) - MAX_JOBS_NAMED
    return f"{links} and {more} more" if more > 0 else links


def _evidence(context: Context, draft: Draft) -> str:
    verdict = next((one for one in reversed(context.all(Verdict)) if one.tree == draft.tree), None)
    if verdict is None:
        return "**Not checked here.**"
    if verdict.blocking:
        said = [f"**Fails here** with the patch: {listed([one.command for one in verdict.blocking])}."]
    elif any(objection.patch == draft.patch for objection in context.all(Objection)):
        said = ["**Not verified:** checks that the patch may have weakened prove nothing."]
    elif verdict.proved:
        said = [f"**Verified:** {listed(verdict.proved)} failed before the patch and passed after it."]
    elif verdict.reproduced:
        said = ["**Not verified**, so CI decides."]
    else:
        said = ["**Not reproduced here**, so CI decides."]
    for one in verdict.results:
        if one.state == "not run":
            said.append(one.excuse)
        elif one.state == "failed" and one not in verdict.blocking:
            said.append(f"{code(one.command)} fails here with and without the patch.")
    return " ".join(said)


async def _footer(context: Context) -> str:
    attempt = context.latest(Attempt)
    return await footer(context, f"{attempt.used} of {attempt.limit} attempts" if attempt else "")

"""The status comment: what failed, what changed, what was proved, and what it cost."""

from pipeline_worker.agents.prompts import paragraphs
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.text.markdown import code, link, prose
from workers.ci.attempts import Attempt, attempts
from workers.ci.diagnosis import Diagnosis
from workers.ci.repair import Explained
from workers.context import Context
from workers.steps.checks import Verdict
from workers.steps.gate import consent_to
from workers.steps.guard import Objection
from workers.steps.push import Pushed
from workers.steps.report import footer, listed, standing, tell_in_status_comment
from workers.values import Draft


@action("report-ci")
async def report_ci(context: Context, arguments: Arguments) -> Done:
    if headline := await standing(context):
        await tell_in_status_comment(context, paragraphs(headline, await receipt(context)))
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
    lines = [f"**Cause:** {_cause(diagnosis)}"]
    pushed = next((one for one in context.all(Pushed) if one.draft.base == diagnosis.head), None)
    draft = pushed.draft if pushed else context.draft
    explained = ""
    if draft and draft.base == diagnosis.head:
        what = f"**Changed** in {pushed.commit[:7]}" if pushed else "**Patched**, but not pushed"
        consent = consent_to(context.root, draft.patch)
        by = f", after `{consent.verb}` from {code(consent.login)}" if consent else ""
        lines += [f"{what}{by}: {listed(draft.files)}", _evidence(context, draft)]
        explained = next((one.text for one in reversed(context.all(Explained)) if one.base == draft.base), "")
    called_out = f"**Worth a look:**\n\n{pushed.called_out}" if pushed and pushed.called_out else ""
    quoted = "\n".join(f"> {line}" for line in prose(explained, 1000).splitlines()) if explained else ""
    return paragraphs("\n".join(f"- {line}" for line in lines), quoted, called_out)


def _cause(diagnosis: Diagnosis) -> str:
    overall, failures = diagnosis.overall, diagnosis.failures
    jobs = ", ".join(link(one.job.name, one.job.url) for one in failures[:4])
    more = f" and {len(failures) - 4} more" * (len(failures) > 4)
    cause = f"{code(overall.headline[:200])} in " if overall.headline else "not shown by the log of "
    cut = ". The runner cut the log short, so the real cause may be missing" * overall.cut
    return f"{cause}{jobs}{more}{cut}"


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
    else:
        said = ["**Not reproduced here**, so CI decides."]
    for one in verdict.results:
        if one.state == "not run":
            said.append(f"{code(one.command)} was not run: {one.reason.rstrip('.')}.")
        elif one.state == "failed" and one not in verdict.blocking:
            said.append(f"{code(one.command)} fails here with and without the patch.")
    return " ".join(said)


async def _footer(context: Context) -> str:
    attempt = context.latest(Attempt)
    return await footer(context, f"{attempts(context).used} of {attempt.limit} attempts" if attempt else "")

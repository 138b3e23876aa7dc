"""GitHub's Copilot CLI."""

import json
from pathlib import Path

from pipeline_worker.agents.programs.adapter import Adapter, Job, Launch, Report, events, reported_usage
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.sandbox.protocol import Finished

TOOLS = {"read": "", "edit": ",create,edit,apply_patch", "full": ",create,edit,apply_patch,bash,read_bash"}
USAGE_FILE = "usage.json"


class Copilot(Adapter):
    install = "Install it with `npm install -g @github/copilot`."
    oldest = (1, 0)
    login_variables = ("COPILOT_HOME", "COPILOT_GITHUB_TOKEN")

    def probe_env(self, cache: Path) -> dict[str, str]:
        # It unpacks over 200 MB when it first runs. Doing so here saves every job from it.
        return {"COPILOT_CACHE_HOME": str(cache), "COPILOT_AUTO_UPDATE": "false"}

    def replay(self, job: Job, session: str) -> list[str]:
        return [f"--resume={session}"]

    def launch(self, job: Job) -> Launch:
        arguments = ["--output-format", "json", "--no-ask-user", "--no-auto-update", *job.model_option]
        arguments += ["--no-custom-instructions", "--disable-builtin-mcps", "--add-dir", job.attachments]
        arguments += ["--allow-all-tools", "--available-tools=view,grep,rg,glob" + TOOLS[job.access]]
        if job.access == "full":  # Or it refuses any command that names a path outside the checkout.
            arguments += ["--allow-all-paths", "--allow-all-urls"]
        env = self.probe_env(job.cache)
        if job.proxy is None:
            arguments += ["--usage-output-file", f"{job.folder}/{USAGE_FILE}"]
        else:
            env |= {
                "COPILOT_HOME": job.folder,
                "COPILOT_OFFLINE": "true",
                "COPILOT_PROVIDER_TYPE": job.proxy.vendor,
                "COPILOT_PROVIDER_BASE_URL": job.proxy.client_url,
                "COPILOT_PROVIDER_API_KEY": job.proxy.key,
            }
            if job.proxy.api == "openai-responses":
                env["COPILOT_PROVIDER_WIRE_API"] = "responses"
        return Launch(arguments, job.whole_prompt, env)

    def report(self, job: Job, finished: Finished) -> Report:
        report = Report()
        failure = "it reported a failure"
        for event in events(finished):
            match event:
                case {"type": "assistant.message", "data": {"content": str(text)}}:
                    report.text = text
                case {"type": "session.error", "data": {"message": str(message)}}:
                    failure = message
                case {"type": "result", "sessionId": str(session), "exitCode": code}:
                    report.session, report.error = session, failure if code else None
        if job.proxy is None and report.error is None:  # No sandbox, so the job's folder is a host path.
            report.usage = _usage(Path(job.folder, USAGE_FILE))
        return report


def _usage(file: Path) -> Usage:
    counts = [model["usage"] for model in json.loads(file.read_bytes())["modelMetrics"].values()]
    return reported_usage(sum(c["inputTokens"] for c in counts), sum(c["outputTokens"] for c in counts))

"""Pi, and little-coder, which is a launcher around it."""

import json
from pathlib import Path

from pipeline_worker.agents.programs.adapter import Adapter, Job, Launch, Report, events, reported_usage
from pipeline_worker.sandbox.protocol import Finished

TOOLS = {"read": "", "edit": ",edit,write", "full": ",edit,write,bash"}
APIS = {
    "anthropic": "anthropic-messages",
    "openai-chat": "openai-completions",
    "openai-responses": "openai-responses",
}


def _sessions(job: Job) -> str:
    """On the user's own login they outlive the job, to be replayed."""
    return f"{job.folder if job.proxy else job.cache}/sessions"


class Pi(Adapter):
    install = "Install it with `npm install -g @earendil-works/pi-coding-agent`, on Node 22.19 or newer."
    oldest: tuple[int, ...] | None = (1, 0)
    login_variables = ("PI_CODING_AGENT_DIR", "LITTLE_CODER_BASH_ALLOW")
    isolation: tuple[str, ...] = ("--no-approve", "--no-extensions", "--no-mcp", "--no-context-files")

    def probe_env(self, cache: Path) -> dict[str, str]:
        return {"PI_OFFLINE": "1"}

    def replay(self, job: Job, session: str) -> list[str]:
        return ["--session-dir", _sessions(job), "--session", session]

    def launch(self, job: Job) -> Launch:
        arguments = ["-p", "--mode", "json", *self.isolation, "--no-skills", "--no-prompt-templates"]
        arguments += ["--session-dir", _sessions(job), "--append-system-prompt", job.system_file]
        arguments += ["--tools", "read,grep,find,ls" + TOOLS[job.access]]
        env = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        if job.proxy is None:
            return Launch([*arguments, *job.model_option], job.prompt, env)
        provider = {"baseUrl": job.proxy.client_url, "api": APIS[job.proxy.api], "apiKey": job.proxy.key}
        models = {"providers": {"proxy": provider | {"models": [{"id": job.model}]}}}
        env["PI_CODING_AGENT_DIR"] = job.folder
        arguments += ["--model", f"proxy/{job.model}"]
        return Launch(arguments, job.prompt, env, {"models.json": json.dumps(models)})

    def report(self, job: Job, finished: Finished) -> Report:
        report = Report()
        for event in events(finished):
            match event:
                case {"type": "session", "id": str(session)}:
                    report.session = session
                case {"type": "message_end", "message": {"role": "assistant", "usage": usage} as message}:
                    report.text = "".join(part.get("text", "") for part in message["content"])
                    reason = message["stopReason"]
                    report.error = (
                        None if reason in ("stop", "length") else message.get("errorMessage", reason)
                    )
                    sent = usage["input"] + usage["cacheRead"] + usage["cacheWrite"]
                    report.usage += reported_usage(sent, usage["output"], usage["cost"]["total"])
        return report


class LittleCoder(Pi):
    """Untested: written from its documentation."""

    install = "Install it as its README says, or set PIPELINE_WORKER_AGENT__PATH."
    oldest = None
    # It turns off pi's extensions and context files itself, but its pi may predate --no-approve.
    isolation = ("--no-update-check",)
    planted = (".pi",)

"""OpenAI's Codex CLI."""

import json

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.agents.programs.adapter import Adapter, Job, Launch, Report, events, reported_usage
from pipeline_worker.sandbox.protocol import Finished

SETTINGS = ('approval_policy="never"', "project_doc_max_bytes=0", 'web_search="disabled"')
SWITCHED_OFF = ("hooks", "unbounded_connection_retries")


class Codex(Adapter):
    install = "Install it with `npm install -g @openai/codex`."
    login_variables = ("CODEX_HOME",)

    def replay(self, job: Job, session: str) -> list[str]:
        return ["resume", session]

    def launch(self, job: Job) -> Launch:
        own_sandbox = "read-only" if job.access == "read" else "workspace-write"
        # Its own sandbox cannot start inside ours, where the mount decides instead.
        arguments = ["exec", "--json", "--sandbox", "danger-full-access" if job.sandboxed else own_sandbox]
        arguments += ["--ignore-rules", "--skip-git-repo-check", *job.model_option]
        arguments += [f"--disable={feature}" for feature in SWITCHED_OFF]
        if job.proxy is None:
            # The user's configuration may mark this repository as trusted.
            arguments += ["--ignore-user-config", *(f"--config={setting}" for setting in SETTINGS)]
            return Launch([*arguments, "-"], job.whole_prompt)
        env = {"CODEX_HOME": job.folder, "MODEL_PROXY_KEY": job.proxy.key}
        return Launch([*arguments, "-"], job.prompt, env, {"config.toml": _config(job.system, job.proxy)})

    def report(self, job: Job, finished: Finished) -> Report:
        report = Report()
        for event in events(finished):
            match event:
                case {"type": "thread.started", "thread_id": str(session)}:
                    report.session = session
                case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                    report.text = text
                case {"type": "turn.completed", "usage": usage}:
                    report.error = None
                    report.usage = reported_usage(usage["input_tokens"], usage["output_tokens"])
                case {"type": "turn.failed", "error": {"message": str(message)}}:
                    report.error = message
        return report


def _config(system: str, proxy: Endpoint) -> str:
    # A JSON string is a TOML string too, once DEL is escaped.
    instructions = json.dumps(system, ensure_ascii=False).replace("\x7f", "\\u007f")
    lines = [
        *SETTINGS,
        f"developer_instructions={instructions}",
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
        'model_provider="proxy"',
        "[model_providers.proxy]",
        'name="proxy"',
        f'base_url="{proxy.url}"',
        'env_key="MODEL_PROXY_KEY"',
        'wire_api="responses"',
    ]
    return "\n".join(lines)

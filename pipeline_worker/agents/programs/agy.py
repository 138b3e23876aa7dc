"""Google's Antigravity CLI. Untested: written from other projects' descriptions of it."""

import json

from pipeline_worker.agents.programs.adapter import Adapter, Job, Launch, Report, events, reported_usage
from pipeline_worker.sandbox.protocol import Finished


class Agy(Adapter):
    install = "Install the Antigravity CLI and sign in, or set PIPELINE_WORKER_AGENT__PATH."
    oldest = None
    can_use_proxy = False
    planted = tuple(
        f"{folder}/{name}"
        for folder in (".agents", ".agent", ".gemini")
        for name in ("hooks.json", "mcp_config.json", "settings.json", "plugins")
    )

    def launch(self, job: Job) -> Launch:
        # Our own timeout comes first; its default is five minutes.
        arguments = ["--output-format", "stream-json", "--print-timeout", "86400s", *job.model_option]
        if job.access != "read":
            arguments.append("--dangerously-skip-permissions")
        message = {"event": "user", "message": {"role": "user", "content": job.whole_prompt}}
        return Launch([*arguments, "--input-format", "stream-json"], json.dumps(message) + "\n")

    def report(self, job: Job, finished: Finished) -> Report:
        report = Report()
        for event in events(finished):
            if event.get("event") == "result":
                result = event["result"]
                report.text = result.get("response") or ""
                report.error = (
                    None if result["status"] == "SUCCESS" else result.get("error") or result["status"]
                )
                report.session = result.get("conversation_id", "")
                usage = result.get("usage", {})
                report.usage = reported_usage(usage.get("input_tokens", 0), usage.get("output_tokens", 0))
        return report

"""Claude Code."""

from pipeline_worker.agents.programs.adapter import Adapter, Job, Launch, Report, events, reported_usage
from pipeline_worker.sandbox.protocol import Finished

TOOLS = {"read": "", "edit": ",Edit,Write", "full": ",Edit,Write,Bash"}
INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Claude(Adapter):
    install = "Install it with `npm install -g @anthropic-ai/claude-code`."
    oldest = (2, 1)
    login_variables = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN")

    def replay(self, job: Job, session: str) -> list[str]:
        return ["--resume", session]

    def launch(self, job: Job) -> Launch:
        arguments = ["-p", "--output-format", "stream-json", "--verbose", *job.model_option]
        arguments += ["--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"]
        arguments += ["--append-system-prompt-file", job.system_file, "--add-dir", job.attachments]
        arguments += ["--tools", "Read,Grep,Glob" + TOOLS[job.access]]
        # acceptEdits keeps the file tools inside the checkout; naming them as allowed would not.
        arguments += ["--permission-mode", "dontAsk" if job.access == "read" else "acceptEdits"]
        if job.access == "full":
            arguments += ["--allowedTools", "Bash"]
        env = {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "3",
            "DISABLE_AUTOUPDATER": "1",
        }
        if job.proxy:
            env |= {"ANTHROPIC_BASE_URL": job.proxy.client_url, "ANTHROPIC_API_KEY": job.proxy.key}
            env["CLAUDE_CONFIG_DIR"] = job.folder
        return Launch(arguments, job.prompt, env)

    def report(self, job: Job, finished: Finished) -> Report:
        report = Report()
        for event in events(finished):
            report.session = event.get("session_id") or report.session
            if event.get("type") == "result":
                report.text = event.get("result") or ""
                # Its subtype says "success" even when the API refused it.
                report.error = (report.text or event["subtype"]) if event["is_error"] else None
                usage = event["usage"]
                sent = sum(usage.get(name) or 0 for name in INPUT_COUNTS)
                report.usage = reported_usage(sent, usage["output_tokens"], event["total_cost_usd"])
        return report

    def speech(self, job: Job, line: bytes) -> str:
        said = [one["message"] for one in events(Finished(0, line, b"")) if one.get("type") == "assistant"]
        return "".join(part.get("text", "") for message in said for part in message["content"])

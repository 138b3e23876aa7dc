"""Any program that takes the prompt on stdin and prints its answer."""

from pipeline_worker.agents.programs.adapter import Adapter, Job, Launch, Report
from pipeline_worker.sandbox.protocol import Finished


class AnyCommand(Adapter):
    install = 'Set PIPELINE_WORKER_AGENT__COMMAND to a JSON list such as ["/opt/agent", "--quiet"].'
    oldest = None
    needs_model = False

    def launch(self, job: Job) -> Launch:
        env = {"AGENT_ACCESS": job.access, "AGENT_MODEL": job.model}
        if proxy := job.proxy:
            vendor = proxy.vendor.upper()
            env |= {f"{vendor}_BASE_URL": proxy.client_url, f"{vendor}_API_KEY": proxy.key}
        return Launch([], job.whole_prompt, env)

    def report(self, job: Job, finished: Finished) -> Report:
        error = f"exit code {finished.exit_code}" if finished.exit_code else None
        if error and job.access == "read" and b"Read-only file system" in finished.stderr:
            error += (
                ", having tried to write in a turn that only reads. `AGENT_ACCESS` tells it which those are"
            )
        return Report(finished.stdout.decode("utf-8-sig", errors="replace").strip(), error)

    def speech(self, job: Job, line: bytes) -> str:
        return line.decode(errors="replace")

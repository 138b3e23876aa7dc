"""The text of a job's log, as a runner with timestamps writes it."""

from datetime import datetime

from pipeline_worker.simulator.ci import JobRun

LOG_LIMIT = 4 * 1024 * 1024
CLEAR, RESET = "\x1b[0K", "\x1b[0;m"


def _stamped(time: datetime, stream: str, text: bytes) -> bytes:
    prefix = time.strftime(f"%Y-%m-%dT%H:%M:%S.%fZ {stream} ").encode()
    return prefix + text.removesuffix(b"\n").replace(b"\n", b"\n" + prefix) + b"\n" if text else b""


def _section(time: datetime, name: str, heading: str, content: bytes, *, ended: bool = True) -> bytes:
    clock, seconds = time.strftime("%Y-%m-%dT%H:%M:%S.%fZ"), int(time.timestamp())
    start = f"{clock} 00O section_start:{seconds}:{name}\r\n"
    start += f"{clock} 00O+{CLEAR}{CLEAR}\x1b[36;1m{heading}{RESET}\n"
    end = f"{clock} 00O section_end:{seconds}:{name}\r\n{clock} 00O+{CLEAR}\n" if ended else ""
    return start.encode() + _stamped(time, "01O", content) + end.encode()


def _verdict(job: JobRun) -> str:
    if job.state == "passed":
        return f"\x1b[32;1mJob succeeded{RESET}"
    endings = {
        "": ": canceled",
        "runner_system_failure": " (system failure): aborted: terminated",
        "job_execution_timeout": f": execution took longer than {job.spec.timeout:g}s seconds",
    }
    return f"\x1b[31;1mERROR: Job failed{endings.get(job.reason, f': exit code {job.exit_code}')}{RESET}"


def trace(job: JobRun) -> bytes:
    if job.log_expired or job.state == "queued":
        return b""
    run, start, end = job.pipeline, job.started_at, job.finished_at or job.started_at
    command = job.spec.script.strip().partition("\n")[0] if isinstance(job.spec.script, str) else job.name
    checkout = f"\x1b[32;1mChecking out {run.tested[:8]} as detached HEAD (ref is {run.ref})...{RESET}"
    script = f"\x1b[32;1m$ {command}{RESET}\n".encode() + job.output[: LOG_LIMIT + 1]
    parts = [
        _stamped(start, "00O", f"{CLEAR}Running with gitlab-runner 19.1.0{RESET}".encode()),
        _section(
            start, "prepare_executor", 'Preparing the "shell" executor', b"Using Shell (sh) executor..."
        ),
        _section(start, "get_sources", "Getting source from Git repository", checkout.encode()),
        _section(
            end, "step_script", 'Executing "step_script" stage of the job script', script, ended=job.done
        ),
    ]
    if job.done:
        heading = "Cleaning up project directory and file based variables"
        parts += [
            _section(end, "cleanup_file_variables", heading, b""),
            _stamped(end, "00O", _verdict(job).encode()),
        ]
    text = b"".join(parts)
    notice = (
        f"\n\x1b[33;1mJob's log exceeded limit of {LOG_LIMIT} bytes.\n"
        f"Job execution will continue but no more output will be collected.{RESET}\n"
    )
    return text if len(text) <= LOG_LIMIT else text[:LOG_LIMIT] + notice.encode()

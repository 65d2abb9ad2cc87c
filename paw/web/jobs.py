"""Runs the slow actions as the ordinary commands, which carry on if the server ends, and keeps what they print."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Callable
from typing import IO, NamedTuple

from paw.dashboard.jobs import run_command
from paw.errors import PawError
from paw.state.project import Project
from paw.system import files
from paw.system.text import plain

MAX_KEPT = 20
MAX_OUTPUT_BYTES = 16 << 10


class Job(NamedTuple):
    id: str
    repository: str
    title: str
    started_at: float
    state: str = "running"  # or succeeded, or failed
    text: str = ""
    result: object = None  # of a command that was given --json


class Jobs:
    """`changed` is called when a job starts or ends."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}
        self._outputs: dict[str, IO[bytes]] = {}  # of those that are running

    @property
    def is_busy(self) -> bool:
        return bool(self._outputs)

    def listed(self) -> list[Job]:
        """List the running and the latest jobs, oldest first, each with the end of its output."""
        with self._lock:
            jobs = dict(self._jobs)
            for job_id, output in self._outputs.items():
                jobs[job_id] = jobs[job_id]._replace(text=_end_of(output))
        return list(jobs.values())

    def start(self, project: Project, title: str, words: list[str], given: str = "") -> Job:
        """Run a command. `given` is its input, which keeps that text out of the process list."""
        job = Job(os.urandom(6).hex(), project.key, title, time.time())
        with self._lock:
            running = [self._jobs[job_id] for job_id in self._outputs]
            if not given and any((other.repository, other.title) == (project.key, title) for other in running):
                raise PawError(f"“{title}” is running already; wait for it to end")
            self._jobs[job.id] = job
            self._outputs[job.id] = tempfile.TemporaryFile()  # noqa: SIM115
        threading.Thread(target=self._run, args=[project, job, words, given], daemon=True).start()
        self._changed()
        return job

    def _run(self, project: Project, job: Job, words: list[str], given: str) -> None:
        output = self._outputs[job.id]
        try:
            code, result = _outcome(project, words, given, output)
            ended = job._replace(state="failed" if code else "succeeded", text=_end_of(output), result=result)
        except (PawError, OSError, ValueError) as error:
            ended = job._replace(state="failed", text=str(error))
        with self._lock:
            self._outputs.pop(job.id).close()
            self._jobs[job.id] = ended
            finished = [job_id for job_id in self._jobs if job_id not in self._outputs]
            for job_id in finished[:-MAX_KEPT]:
                del self._jobs[job_id]
        self._changed()


def _outcome(project: Project, words: list[str], given: str, output: IO[bytes]) -> tuple[int, object]:
    """Run a command, and return its exit status and, if it was asked for JSON, that."""
    if words[1:2] != ["--json"]:
        return run_command(project, words, given, output), None
    with tempfile.TemporaryFile() as document:
        code = run_command(project, words, given, document, errors=output)
        document.seek(0)
        return code, None if code else json.load(document)


def _end_of(output: IO[bytes]) -> str:
    return plain(files.tail(output, MAX_OUTPUT_BYTES).decode(errors="replace")).strip()

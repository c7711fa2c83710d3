"""Sends jobs to Slurm, through submitit. All that a node is told is a job's entry: the phrase never enters a script."""

import re
import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from engine.errors import InputError, RunError
from engine.jobs import locks
from engine.jobs.execution import execute
from engine.jobs.job import LOCK, Job
from engine.jobs.slurm.squeue import ENDED, slurm_folder
from engine.jobs.warm import WarmModel
from engine.recipe import SlurmSettings

MOST_TIMEOUTS = 20
WARNING_SECONDS = 90  # before the time limit, to save in
_NAME = re.compile(r"[\w.,:+&|*()\[\]-]+", re.ASCII)


def submit(jobs: Sequence[Job], settings: SlurmSettings) -> None:
    """Several jobs go as one array. Raises `InputError`."""
    folder = slurm_folder(jobs[0].home)
    if re.search(r"[%\\'\n]", str(folder)):
        raise InputError(f"Slurm cannot write its logs to {folder}; set PHRASEBENCH_HOME to a plainer path")
    parameters = _parameters(settings, jobs[0].device)
    try:
        # The script becomes the job's process, so that Slurm's signals reach that. -P is against a user's engine.py.
        executor = submitit.SlurmExecutor(folder, MOST_TIMEOUTS, python=f"exec {shlex.quote(sys.executable)} -P")
    except RuntimeError:
        raise InputError("there is no Slurm here: srun is not on the PATH") from None
    executor.update_parameters(**parameters)
    before = set(folder.glob("*"))
    try:
        submitted = executor.map_array(Task(_gpus(settings, jobs[0].device) > 0), [str(job.entry) for job in jobs])
    except FailedJobError as error:
        for file in set(folder.glob("*")) - before:
            if re.fullmatch(r"[0-9a-f]{32}\.pkl|\.submission_file_\w+\.sh", file.name):
                file.unlink(missing_ok=True)
        causes = [line.removeprefix("sbatch: error: ") for line in str(error).strip().splitlines()]
        raise InputError(f"Slurm refused the job: {'; '.join(causes)}") from None
    for job, each in zip(jobs, submitted, strict=True):
        job.slurm.add(each.job_id)


def _parameters(settings: SlurmSettings, device: str | None) -> dict[str, Any]:
    names = settings.model_dump(include={"partition", "account", "qos", "constraint"}, exclude_none=True)
    for key, name in names.items():
        if not _NAME.fullmatch(name):  # it becomes part of a script
            raise InputError(f"slurm.{key}: {name!r} is not a name that Slurm takes")
    gpus = _gpus(settings, device)
    return names | {
        "job_name": "phrasebench",
        "time": settings.minutes,
        "gres": f"gpu:{gpus}" if gpus else None,
        "cpus_per_task": settings.cpus,
        "mem": settings.memory_gb and f"{settings.memory_gb}G",
        "wckey": None,
        "use_srun": False,
        "stderr_to_stdout": True,
        "additional_parameters": {"requeue": True, "signal": f"B:USR2@{min(WARNING_SECONDS, settings.minutes * 15)}"},
    }


def _gpus(settings: SlurmSettings, device: str | None) -> int:
    return int(device != "cpu") if settings.gpus is None else settings.gpus


class Task(submitit.helpers.Checkpointable):
    """What a node runs. Requeued, it is called again, and goes on from the checkpoint.

    To preempt a job, Slurm sends SIGTERM and requeues it. Before the time limit it sends SIGUSR2, and submitit does.
    """

    def __init__(self, has_gpu: bool) -> None:
        self.has_gpu = has_gpu

    def __call__(self, entry: str) -> None:
        is_out_of_time = False

        def save_first(*_: object) -> None:
            nonlocal is_out_of_time
            is_out_of_time = True
            signal.raise_signal(signal.SIGTERM)

        requeue = signal.signal(signal.SIGUSR2, save_first)
        with locks.wait_for(Path(entry, LOCK)):
            job = Job.read(Path(entry))
            try:
                execute(job, "cuda" if self.has_gpu and job.device in (None, "auto") else job.device, WarmModel())
            except (InputError, RunError):
                pass  # the result has them
            except KeyboardInterrupt:
                if is_out_of_time and callable(requeue):
                    requeue(signal.SIGUSR2, None)
                return
            with suppress(OSError):
                job.slurm.add(ENDED)

"""Runs a job in this process, from its checkpoint if it has one, and sees that it leaves a result."""

import _thread
import errno
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from engine.errors import InputError, RunError, first_line
from engine.jobs.events import Status
from engine.jobs.job import Job, State
from engine.jobs.warm import WarmModel
from engine.recipe import load_recipe
from engine.runs import (
    CHECKPOINT,
    EVENTS,
    LOG,
    RECIPE,
    REJECTED,
    Emit,
    Event,
    Result,
    append_event,
    checkpoint_step,
    rewind,
)

PATIENT_PHASES = ("training", "saving")  # a stop waits for their next event
STOPPED_COLLAPSED = f"the last adapter failed the collapse check: it is in {REJECTED}, and the LoRA is an earlier one"
_TURN = threading.RLock()  # loading a model patches torch for the whole process, so threads take turns


def execute(job: Job, device: str | None, warm: WarmModel, on_event: Emit | None = None) -> Result:
    """Run a job whose lock this process holds. However it ends, its result says so."""
    status, is_stopping = Status(), False
    should_stop: Callable[[], bool]

    def emit(event: Event) -> None:
        nonlocal is_stopping
        append_event(job.folder / EVENTS, event)
        status.apply(event)
        if on_event:
            on_event(event)
        # Only once, as a run may still speak while it saves.
        if should_stop() and not is_stopping and event["event"] != "verdict":
            is_stopping = True
            raise KeyboardInterrupt

    try:
        with _stop_requests(job, status) as should_stop, _TURN:
            job.begin()
            rewind(job.folder / EVENTS, checkpoint_step(job.folder))
            job.follow(status)
            recipe = load_recipe(job.folder / RECIPE)
            emit({"event": "phase", "phase": "loading"})
            from engine.torch_settings import restored_settings  # only now, as torch takes seconds
            from engine.training import run_training

            with restored_settings():
                run_training(warm.load(recipe, device, emit), recipe, job.folder, emit)
        result = job.finish(State.DONE, status)
    except KeyboardInterrupt:
        if os.path.lexists(job.folder / REJECTED) and not status.verdict:
            status.verdict = {"notes": [STOPPED_COLLAPSED]}
        result = job.finish(State.STOPPED, status)
        if job.stop_requested:
            return result
        raise
    except Exception as error:
        ours = isinstance(error, InputError | RunError)
        message = _cause(error, job) if not ours or (status.step and _is_disk_full(error)) else str(error)
        job.finish(State.FAILED, status, error=message)
        if job.owns_folder() and (not ours or error.__cause__):
            with suppress(OSError), (job.folder / LOG).open("a", encoding="utf-8") as log:  # the disk may be full
                traceback.print_exc(file=log)
        # Whoever hears of bad input may discard the job, and by now it may hold work.
        if ours and not (status.step and isinstance(error, InputError)):
            raise
        raise RunError(message) from error
    (job.folder / CHECKPOINT).unlink(missing_ok=True)
    return result


def _is_disk_full(error: Exception) -> bool:
    # By the text, as safetensors passes on the system's error in no other way.
    return any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT))


def _cause(error: Exception, job: Job) -> str:
    if _is_disk_full(error):
        return f"the disk is full; make room, and go on with: phrasebench jobs resume {job.id}"
    return f"{type(error).__name__}: {first_line(error)[:300]} (more in {job.folder / LOG})"


@contextmanager
def _stop_requests(job: Job, status: Status) -> Iterator[Callable[[], bool]]:
    """Yield a test of whether the run should stop: after `jobs stop`, Ctrl+C, SIGTERM or SIGHUP.

    A training step is left to finish, so that what is saved is that of a whole step. Anything else, such as a
    long download, is interrupted at once, and so is a step by a second signal.
    """
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield lambda: job.stop_requested
        return
    asked, over = False, threading.Event()

    def on_signal(*_: object) -> None:
        nonlocal asked
        can_wait, asked = status.phase in PATIENT_PHASES and not asked, True
        if not can_wait and not over.is_set():
            raise KeyboardInterrupt

    def wait_for_stop() -> None:
        while not over.wait(0.1):
            if job.stop_requested and not asked:
                return _thread.interrupt_main(signal.SIGTERM)
        return None

    # What is ignored, as a hang-up is under nohup, must stay so.
    heeded = [number for number in (signal.SIGINT, signal.SIGHUP) if signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, on_signal) for number in (signal.SIGTERM, *heeded)}
    watcher = threading.Thread(target=wait_for_stop, daemon=True)
    watcher.start()
    try:
        yield lambda: asked
    finally:
        over.set()
        watcher.join()
        for number, handler in before.items():
            signal.signal(number, handler)

"""The recording loop: prompt, record, check, save."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from rtavsr.enrolment.checks import ReadingCheck, signal_fault
from rtavsr.enrolment.folder import TakeFolder
from rtavsr.enrolment.prompts import Sentence
from rtavsr.enrolment.studio import Studio
from rtavsr.enrolment.take import RawTake
from rtavsr.enrolment.terminal import Terminal


@dataclass(frozen=True)
class Job:
    number: int
    prompt: Sentence
    file: str | None = None  # of the take that it already has


def record_prompts(
    prompts: Sequence[Sentence],
    already: int,
    studio: Studio,
    reading: ReadingCheck,
    folder: TakeFolder,
    terminal: Terminal,
) -> None:
    """Ask for each prompt until it is saved or skipped. `already` takes came before these."""
    jobs = deque(Job(number, prompt) for number, prompt in enumerate(prompts, already + 1))
    last: Job | None = None  # the one just saved
    refused: RawTake | None = None
    while True:
        keys = {"": "Enter: record", "s": "s: skip"} if jobs else {"": "Enter: finish"}
        if refused:
            keys["k"] = "k: keep that take anyway"
        if last:
            keys["r"] = f"r: redo take {last.number}"
        keys["q"] = "q: quit"
        terminal.say()
        if jobs:
            place = f"{jobs[0].number}/{already + len(prompts)}"
            terminal.say(f"{place}  Say: {' '.join(jobs[0].prompt)}", bold=True)
        terminal.say(f"  {'   '.join(keys.values())}")
        while (key := terminal.read_key()) not in keys:
            pass

        if key == "q" or (key == "" and not jobs):
            return
        take, refused = refused, None
        if key == "r" and last:
            jobs.appendleft(last)
            last = None
            continue
        if key == "s":
            jobs.popleft()
            continue
        job = jobs[0]
        if key == "":
            terminal.say("  Speak now.", "cyan")
            take = studio.record()
        if take is None:
            terminal.say("  Not saved: nothing was heard; check the microphone", "red")
        elif key == "" and (fault := signal_fault(take) or reading.fault(take, job.prompt)):
            terminal.say(f"  Not saved: {fault}", "red")
            refused = take
        else:
            last = Job(job.number, job.prompt, folder.add(take, job.prompt, replacing=job.file))
            reading.note_kept(take, job.prompt)
            jobs.popleft()
            terminal.say(f"  Saved {last.file}", "green")

"""Follow a log's errors: which were outlived, and which the engine died of."""

import re
from dataclasses import replace

import msgspec

from data.model.enums import LogRole
from data.model.settings import LogRule
from ingest.files import CONTEXT, Line
from ingest.logs.lines import GOES_ON, WARNING, is_exception, message, stamp, validation_reason
from ingest.logs.quoting import Quoter
from ingest.logs.root_error import Death, Error, Fate, Sign, signs_in
from ingest.logs.rules import Fault, Hit

MAX_ERRORS = 50
_TROUBLE = re.compile(r"(?i)fail|error|exception|could ?n.t|can ?not|unable|ignor|skip")
_LOAD = re.compile(r'Running: (\d+) reqs|"POST |(?:Decode|Prefill) batch')


class Errors:
    def __init__(self, quoter: Quoter) -> None:
        self.quoter = quoter
        self.by_signature: dict[str, Error] = {}
        self.deaths: list[Death] = []
        # How many results the log has printed so far.
        self.results = 0
        # The signatures of the errors that a server died of, or that ended its start-up for good,
        self.failed_tries: set[str] = set()
        # and of those since the last sign of life.
        self.unanswered: set[str] = set()
        self._has_started = False
        self._was_ready = False
        self._is_dying = False
        self._death: Death | None = None
        self._latest: Error | None = None
        self._handled: Error | None = None
        self._looked_to: Line | None = None
        self._wrappers = 0
        # That of the exception which ends the traceback now being printed.
        self._next_fate = Fate.LAST

    def ready(self) -> None:
        """Note that the server is up, so that whatever went wrong before did not stop it."""
        self._went_on()
        self._begin_again(Fate.CAUGHT)
        self._was_ready = True

    def starting(self, line: Line) -> None:
        """Note that a server starts.

        A server that starts after one has died is another attempt, whose errors come first.
        """
        if self._has_started:
            self._look_back(line)
            self._end_try()
        self._has_started = True
        if self._is_dying:
            self._begin_again(Fate.DOUBTFUL)
            self._looked_to = line

    def measuring(self) -> None:
        """Note that a client is at work.

        A client's word shows that a server is up, but not that a dead one is back.
        """
        if not self._is_dying:
            self.ready()

    def finished(self) -> None:
        """Note that the log prints a result."""
        self.results += 1
        self._went_on()

    def signalled(self) -> None:
        if self._death:
            self._death.was_signalled = True

    def traceback(self, line: Line) -> None:
        """Note that a traceback begins.

        A traceback that a warning announces is of an exception that was caught.
        """
        previous = line.block[max(line.start - 400, 0) : line.start].decode(errors="replace")
        previous = previous.rstrip().rpartition("\n")[2]
        if self._is_dying or "ERROR" in line.text:
            self._next_fate = Fate.LAST
        elif WARNING.search(line.text) or GOES_ON.search(line.text):
            self._next_fate = Fate.CAUGHT
        else:
            # The line before may only happen to be a warning, as when a last retry has failed.
            is_announced = WARNING.search(previous) and _TROUBLE.search(previous)
            self._next_fate = Fate.DOUBTFUL if is_announced else Fate.LAST

    def handled(self) -> None:
        """Note that the last exception was caught, and that the next was raised in its place."""
        if self._latest and self._latest.event.kind == Fault.CRASH and not self._latest.is_fatal:
            self._handled = self._latest

    def dying(self, line: Line) -> None:
        """Note that the engine is dying.

        From here on no error is outlived: other ranks take a moment to notice.
        """
        if self._is_dying:
            return
        self._look_back(line)
        self._is_dying, before = True, line.before()
        for error in self.by_signature.values():
            if error.role == LogRole.WAITING:
                error.fate = Fate.CAUGHT
        loads = _LOAD.findall(before)
        if self._was_ready or loads:
            time = stamp(line.text) or stamp(line.after()) or stamp(before, last=True)
            self._death = Death(time, self.results, was_idle=loads[-1:] == ["0"])

    def take(self, line: Line, hit: Hit) -> None:
        rule, handled = hit.rule, self._handled
        self._latest = self._handled = None
        if rule.role == LogRole.WRAPPER:
            self._wrappers += 1
            if self._wrappers > MAX_ERRORS and (self._is_dying or not rule.fatal):
                # One for each request that a crash cancelled. They would only cost time.
                return
        self._look_back(line)
        # Where the rule gives the signature, the words before its match cannot split an error.
        text = message(line.text, hit.start(line.raw), keeps_lead_in=bool(rule.signature))
        if "validation error" in text:
            # pydantic gives the reason on the lines that follow.
            text += ": " + validation_reason(line.after())
        if handled and rule.role == LogRole.FAILURE:
            if _repeats(text, handled.event.text) and not rule.signature:
                rule = msgspec.structs.replace(rule, role=LogRole.WRAPPER)
            else:
                handled.role = LogRole.WRAPPER
        fate, self._next_fate = self._first_fate(line, rule, text), Fate.LAST
        if rule.fatal and fate != Fate.CAUGHT:
            self.dying(line)
        self._add(line, rule, text, fate)

    def finish(self, tail: bytes, last_line: int) -> None:
        self._look_back(Line(last_line, b"", True, tail, len(tail)))
        self._close(was_restarted=False)

    def _first_fate(self, line: Line, rule: LogRule, text: str) -> Fate:
        if rule.role == LogRole.ENDING:
            return Fate.LAST
        if rule.role == LogRole.WAITING:
            # Those that wait for a dead worker do not hang by themselves.
            return Fate.CAUGHT if self._is_dying else Fate.LAST
        # A program's own message may hold any word, so there only the prefix counts.
        first_word = text.partition(" ")[0] or "\n"
        telling = line.text if rule.kind == Fault.INFRA else line.text.partition(first_word)[0]
        if WARNING.search(telling) or GOES_ON.search(telling):
            return Fate.CAUGHT
        return self._next_fate if is_exception(line.text) else Fate.LAST

    def _went_on(self) -> None:
        """The errors since the last sign of life were outlived, unless the server is dying."""
        if not self._is_dying:
            self.failed_tries -= self.unanswered
            self.unanswered = set()

    def _end_try(self) -> None:
        ended = self.unanswered
        if self._is_dying and not ended:
            # It died of something, so what went on after its errors was another process.
            errors = self.by_signature.items()
            ended = {signature for signature, error in errors if error.fate == Fate.DOUBTFUL}
        self.failed_tries |= ended
        self.unanswered = set()

    def _begin_again(self, fate: Fate) -> None:
        self._close(was_restarted=True)
        self._is_dying, self._wrappers = False, 0
        # These are copies, since a death keeps its errors as they were.
        self.by_signature = {
            signature: replace(error, fate=max(fate, error.fate))
            for signature, error in self.by_signature.items()
        }

    def _add(self, line: Line, rule: LogRule, text: str, fate: Fate) -> None:
        signature = rule.signature or self.quoter.signature(text)
        known = self.by_signature.get(signature)
        if rule.role == LogRole.FAILURE and fate != Fate.CAUGHT:
            self.unanswered.add(signature)
        if known and (fate == Fate.CAUGHT or known.fate <= Fate.DOUBTFUL):
            known.event = replace(known.event, occurrences=known.event.occurrences + 1)
            # A program's error that keeps coming back is chatter. A hiccup's is a failed retry.
            if fate == Fate.LAST and (self._is_dying or rule.kind == Fault.INFRA):
                known.fate, known.is_fatal = fate, rule.fatal
            return
        event = self.quoter.event(rule.kind, signature, line.number, text)
        if known:
            event = replace(event, occurrences=known.event.occurrences + 1)
            if known.fate == Fate.OUTLIVED and not self._is_dying:
                fate = Fate.DOUBTFUL
        elif len(self.by_signature) >= MAX_ERRORS:
            self._make_room()
        self._latest = Error(event, rule.role, fate, rule.fatal, _with_context(line))
        self.by_signature[signature] = self._latest

    def _make_room(self) -> None:
        """Keep the first of those that may be the root, and always the latest."""
        errors = self.by_signature
        dropped = max(errors, key=lambda key: (errors[key].fate, errors[key].event.line))
        del errors[dropped]
        self.unanswered.discard(dropped)

    def _look_back(self, line: Line) -> None:
        """Tell the errors so far of any signs of life between the last line taken and this one."""
        earlier, self._looked_to = self._looked_to, line
        if earlier is None or self._is_dying:
            return
        start = earlier.start + len(earlier.raw)
        if earlier.block is line.block:
            between = line.block[start : line.start]
        else:
            between = earlier.block[start:] + _after_line(line, earlier.number)
        if signs := signs_in(between):
            for error in self.by_signature.values():
                error.followed_by(signs)
        if signs - {Sign.RETRY}:
            self._went_on()

    def _close(self, *, was_restarted: bool) -> None:
        if self._is_dying:
            self._end_try()
        if death := self._death:
            death.errors = [
                error for error in self.by_signature.values() if error.fate < Fate.OUTLIVED
            ]
            death.was_restarted = was_restarted
            if death.errors and len(self.deaths) < MAX_ERRORS:
                self.deaths.append(death)
        self._death = None


def _repeats(raised: str, handled: str) -> bool:
    """Whether an exception only passes on the sentence of the one that it handles."""
    sentence = handled.partition(": ")[2]
    return raised != handled and " " in sentence and f": {sentence}" in raised


def _after_line(line: Line, number: int) -> bytes:
    """The text in the block of `line` that lies before it and after the line with that number."""
    before, gap = line.block[: line.start], line.number - number
    return before if before.count(b"\n") < gap else b"\n".join(before.rsplit(b"\n", gap)[1:])


def _with_context(line: Line) -> Line:
    """The line without the rest of its block, which is megabytes."""
    start = max(line.start - CONTEXT, 0)
    block = line.block[start : line.start + len(line.raw) + CONTEXT // 4]
    return line._replace(block=block, start=line.start - start)

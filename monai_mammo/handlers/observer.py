"""Watch an ignite engine's step and postprocessing, for all the handlers and metrics on it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from ignite.engine import Engine, Events
from monai.engines import IterationEvents, Trainer, Workflow
from monai.handlers import DecollateBatch, PostProcessing
from monai.inferers import SimpleInferer, SlidingWindowInferer

from monai_mammo.collect import private_api
from monai_mammo.collect.batch import Step
from monai_mammo.collect.networks import scripted_origin, watching
from monai_mammo.collect.origins import UNKNOWN
from monai_mammo.collect.trace import Trace
from monai_mammo.handlers.stock_steps import StockSteps

INPUT_KEYS = ("image", "label")
Handler = TypeVar("Handler")


class Observed:
    """Stands in for an engine's handler that may change the output, and runs it within the trace."""

    def __init__(self, handler: Callable[..., object], trace: Trace) -> None:
        self.handler, self._trace = handler, trace
        private_api.stand_in_for(self, handler)
        self.look_again()

    def look_again(self) -> None:
        """Note which steps the handler runs now."""
        handler = self.handler
        steps = handler.transform if type(handler) is PostProcessing else private_api.postprocessing_of(handler)
        self._stock = StockSteps.of(steps, self._trace)

    def __call__(self, *args: object, **kwargs: object) -> object:
        with self._stock if self._stock and not self._trace.is_on else self._trace.postprocessing():
            return self.handler(*args, **kwargs)


class Observer:
    """One engine's trace. Use `of`, so that an engine gets only one."""

    def __init__(self, engine: Engine) -> None:
        self._trace = Trace()
        self._network: tuple[object, object] | None = None
        self._compiled, self._may_trace, self._scripted = False, True, UNKNOWN
        private_api.wrap_step(engine, lambda step: partial(self._run_step, step))
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._forget)
        if isinstance(engine, Workflow):
            engine.add_event_handler(IterationEvents.FORWARD_COMPLETED, self._network_done)
            move_first(engine, IterationEvents.FORWARD_COMPLETED)

    @classmethod
    def of(cls, engine: Engine) -> "Observer":
        return next(iter(attached(engine, cls)), None) or cls(engine)

    def start_epoch(self, engine: Engine) -> None:
        """By now the user's handlers are all there."""
        self._trace.start_epoch()
        networks = [getattr(engine, "network", None), *getattr(engine, "networks", ())]
        self._compiled = any(map(private_api.is_compiled, networks))
        # Uncompiled, a network that trains would draw other random numbers.
        self._may_trace = not (self._compiled and isinstance(engine, Trainer))
        keeps_scale = type(getattr(engine, "inferer", None)) in (SimpleInferer, SlidingWindowInferer)
        self._scripted = scripted_origin(networks[0] if keeps_scale else None)
        for event in (IterationEvents.MODEL_COMPLETED, Events.ITERATION_COMPLETED):
            entries = private_api.event_handlers(engine).get(event, [])
            for at, (handler, *arguments) in enumerate(entries):
                if isinstance(handler, Observed):
                    handler.look_again()
                elif isinstance(handler, PostProcessing) or (
                    event == IterationEvents.MODEL_COMPLETED
                    and not (isinstance(handler, DecollateBatch) or private_api.decollates(handler))
                ):
                    entries[at] = (Observed(handler, self._trace), *arguments)  # type: ignore[assignment]

    def step(self, engine: Engine) -> Step:
        """The iteration that has just ended."""
        return Step(engine.state.output, engine.state.batch, self._trace, self._network)

    def _run_step(self, step: Callable[[Engine, object], object], engine: Engine, batch: object) -> object:
        self._network = None
        if self._trace.start_step() and self._may_trace:
            with watching(self._trace, self._compiled):
                output = step(engine, batch)
        else:
            output = step(engine, batch)
        if self._trace.phase == "network":  # an engine that does not say when its network is done
            self._trace.network_done(output)
        return output

    def _network_done(self, engine: Engine) -> None:
        output = engine.state.output
        if isinstance(output, Mapping):
            self._trace.left.clear()
            outputs = {key: value for key, value in output.items() if key not in INPUT_KEYS}
            self._trace.network_done(outputs, self._scripted)
            self._network = dict(output), engine.state.batch

    def _forget(self) -> None:
        self._network = None
        self._trace.forget()


def move_first(engine: Engine, event: object) -> None:
    """Put the handler that was just added before all others, such as loggers that would see the last epoch's values."""
    entries = private_api.event_handlers(engine)[event]
    entries.insert(0, entries.pop())


def move_after_postprocessing(engine: Engine, handler: Callable[..., object]) -> None:
    """Let a `PostProcessing` handler that runs at the end of an iteration go before `handler`."""
    entries = private_api.event_handlers(engine)[Events.ITERATION_COMPLETED]
    ours = [at for at, entry in enumerate(entries) if entry[0] == handler]
    theirs = [at for at, entry in enumerate(entries) if isinstance(entry[0], Observed)]
    if ours and theirs and ours[0] < theirs[-1]:
        entries.insert(theirs[-1], entries.pop(ours[0]))


def attached(engine: Engine, kind: type[Handler]) -> list[Handler]:
    """The handler objects of one class on an engine."""
    entries = (entry for group in private_api.event_handlers(engine).values() for entry in group)
    owners = (getattr(entry[0], "__self__", entry[0]) for entry in entries)
    return list({id(owner): owner for owner in owners if isinstance(owner, kind)}.values())

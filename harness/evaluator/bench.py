"""One turn on one device, in which each order gets a trial and a record, or all are compared."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness.core.model import Run
from harness.devices.base import Device
from harness.devices.choice import use_device
from harness.evaluator.orders import Deliver, Listener, Order
from harness.evaluator.prebuild import Build, prebuild, worth_prebuilding
from harness.evaluator.record import make_record
from harness.evaluator.unchanged import machine_fingerprint, setup_hash
from harness.judge.interleaving import interleave
from harness.judge.options import Options
from harness.judge.task_code import TaskCode, open_task_code
from harness.judge.timing.summary import EmptyWindows
from harness.judge.trial import Trial
from harness.ranking.ratios import Comparison
from harness.sandbox.builds import claim_folder, prune_cache
from harness.sandbox.nursery import Nursery
from harness.task.seeds import secret_seed

SLOW_BUILD_S = 10.0  # without torch's headers an extension builds in less


@dataclass(frozen=True)
class Bench:
    nursery: Nursery
    cache: Path
    empty_windows: dict[str, EmptyWindows] = field(default_factory=dict)  # by device

    def judge(self, orders: Sequence[Order], options: Options, listener: Listener, deliver: Deliver) -> None:
        with use_device(options.device, listener.notify, options.on_cluster) as device:
            for order in orders:
                options.select(order.task, device.info.kind)  # a wrong --case stops everything, at once
            listener.started(device.info)
            machine = machine_fingerprint(device.info, device.identity, options)
            setups = [setup_hash(machine, order.task, options) for order in orders]
            due: dict[int, Order] = {}
            for place, order in enumerate(orders):
                if standing := _standing_run(order, setups[place]):
                    deliver(place, standing)
                else:
                    due[place] = order

            prebuilt_s = self._prebuild(list(due.values()), device, options, listener)
            for task, places in itertools.groupby(due, lambda place: due[place].task):
                with open_task_code(task, device) as code:
                    for place in places:
                        order = due[place]
                        with self._trial(order, device, code, options, listener) as trial:
                            outcome = trial.run()
                        deliver(place, make_record(trial, outcome, order.author, setups[place]))
                        ahead_s = prebuilt_s.get(order.build_key(device.identity), 0)
                        _hint_if_slow(order, outcome.build_s + ahead_s, listener)
        prune_cache(self.cache)

    def compare(self, orders: Sequence[Order], options: Options, listener: Listener) -> list[Comparison]:
        task = orders[0].task
        options = replace(options, seed=secret_seed(task.seed_bits, task.spec.case_seed))
        with use_device(options.device, listener.notify) as device, ExitStack() as stack:
            cases = options.select(task, device.info.kind)
            self._prebuild(orders, device, options, listener)
            code = stack.enter_context(open_task_code(task, device))
            trials = [
                stack.enter_context(self._trial(order, device, code, options, listener)) for order in orders
            ]
            ratios = interleave(trials, [case for case in cases if case.role != "test" or len(cases) == 1])
        first, *others = (order.submission.name for order in orders)
        return [
            Comparison(task.name, device.info.name, first, other, False, tuple(own))
            for other, own in zip(others, ratios, strict=True)
        ]

    @contextmanager
    def _trial(
        self, order: Order, device: Device, code: TaskCode, options: Options, listener: Listener
    ) -> Iterator[Trial]:
        progress = partial(listener.progress, order.submission.name)
        with claim_folder(self.cache, order.build_key(device.identity)) as folder:
            empty_windows = self.empty_windows.setdefault(device.identity, EmptyWindows())
            yield Trial(
                self.nursery, device, empty_windows, code, order.submission, folder, options, progress
            )

    def _prebuild(
        self, orders: Sequence[Order], device: Device, options: Options, listener: Listener
    ) -> dict[str, float]:
        builds = {
            order.build_key(device.identity): Build(order, options.limits(order.task))
            for order in orders
            if worth_prebuilding(order.submission, device.info)
        }
        return prebuild(self.nursery, self.cache, device.info, builds, listener)


def _standing_run(order: Order, setup: str) -> Run | None:
    return next((run for run in order.earlier if run.setup == setup), None)


def _hint_if_slow(order: Order, build_s: float, listener: Listener) -> None:
    submission = order.submission
    if (
        build_s > SLOW_BUILD_S
        and submission.mentions("load_inline")
        and not submission.mentions("no_implicit")
    ):
        listener.notify(
            f"{submission.origin} took {build_s:.0f} s to build. load_inline builds in seconds with "
            "no_implicit_headers=True and raw pointers in place of torch's headers; see docs/builds.md"
        )

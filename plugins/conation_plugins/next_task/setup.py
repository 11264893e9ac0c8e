"""What a tenant's learners share: the rules as the supervisor left them, and the library as fitted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from conation.calls.arguments import parse
from conation.errors import InputError
from conation.plugin import Record
from conation.reading.language import Language
from conation_plugins.next_task.calibration import calibrated
from conation_plugins.next_task.flags import stopping
from conation_plugins.next_task.learner import Learner
from conation_plugins.next_task.ledger import unpack
from conation_plugins.next_task.library import TaskLibrary, check_spellings, read_tasks
from conation_plugins.next_task.selector import Selector
from conation_plugins.next_task.settings import NextTaskSettings, SafetyRules
from conation_plugins.next_task.wording import load_wording


def rules_with(settings: NextTaskSettings, changes: Mapping[str, Any]) -> SafetyRules:
    """The config's rules with a supervisor's changes, and the cap spelt out for the record."""
    middle = (settings.levels[0] + settings.levels[-1]) / 2
    return parse(
        SafetyRules, {"difficulty_cap": middle, **settings.safety.model_dump(exclude_none=True), **changes}
    )


def stored_changes(settings: NextTaskSettings, record: Record) -> dict[str, Any]:
    """A supervisor's changes. A cap set on a scale that the config has since left would cap all or nothing."""
    changes, low, high = unpack(record), settings.levels[0], settings.levels[-1]
    if not low <= changes.get("difficulty_cap", low) <= high:
        del changes["difficulty_cap"]
    return changes


def check_cap(rules: SafetyRules, settings: NextTaskSettings) -> None:
    low, high = settings.levels[0], settings.levels[-1]
    if rules.difficulty_cap is not None and not low <= rules.difficulty_cap <= high:
        raise InputError(
            f"difficulty_cap is {rules.difficulty_cap:g}. Give a level from {low:g} to {high:g}."
        )


@dataclass(frozen=True, slots=True, eq=False)
class Setup:
    selector: Selector
    rules: SafetyRules

    @classmethod
    def from_settings(cls, settings: NextTaskSettings, language: Language) -> Setup:
        wording = load_wording(language)
        if "crisis_protocol" not in settings.safety.model_fields_set:
            safety = settings.safety.model_copy(update={"crisis_protocol": wording.crisis_protocol})
            settings = settings.model_copy(update={"safety": safety})
        tasks = [*(read_tasks(settings.library) if settings.library else ()), *settings.tasks]
        if not (tasks or settings.library):
            raise InputError("There are no tasks. Name a CSV or YAML file under `library`.")
        check_cap(settings.safety, settings)
        selector = Selector(TaskLibrary(tasks, settings.axes, settings.levels), settings, wording)
        check_spellings(selector.flags, settings.conditions)
        return cls(selector, rules_with(settings, {}))

    def stops(self, learner: Learner) -> bool:
        return bool(stopping(learner.flags, self.selector.flags, self.rules))

    @property
    def nbytes(self) -> int:
        return 2 * self.selector.library.parameters.nbytes

    def fold(self, current: Setup | None, records: list[Record]) -> Setup:
        """Bring a tenant's setup up to date, starting from this one."""
        settings, start = self.selector.settings, current or self
        selector, rules = start.selector, start.rules
        for record in records:
            if record.key == "rules":
                rules = rules_with(settings, stored_changes(settings, record))
            else:
                selector = Selector(
                    calibrated(self.selector.library, unpack(record)), settings, selector.wording
                )
        return Setup(selector, rules)

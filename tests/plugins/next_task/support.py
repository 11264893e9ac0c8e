"""Small libraries and a clock that the next-task tests share."""

from conation_plugins.next_task import outcomes
from conation_plugins.next_task.inputs import Attempt, Profile, Signals
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.selector import Selector
from conation_plugins.next_task.settings import NextTaskSettings

TASKS = [
    *(
        {"id": f"{axis}-{level}", "axis": axis, "difficulty": level, "script": f"Do {axis} at {level}."}
        for axis in ("reading", "writing")
        for level in range(7, 14)
    ),
    {"id": "breathe", "axis": "calm", "difficulty": 7, "regulation": True, "duration": 2},
    {"id": "recall", "axis": "calm", "difficulty": 9, "regulation": True, "contraindications": ["trauma"]},
]


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        self.now += 0.001
        return self.now


class Lesson:
    """One learner with the selector, without a store."""

    def __init__(self, tasks=TASKS, **settings):
        self.settings = NextTaskSettings(tasks=tasks, **settings)
        self.library = TaskLibrary(self.settings.tasks, self.settings.axes, self.settings.levels)
        self.selector, self.rules = Selector(self.library, self.settings), self.settings.safety
        self.learner, self.now = self.selector.newcomer("ann"), Clock.now

    def revise(self, **profile):
        self.selector.revise(self.learner, Profile(**profile), self.now)
        return self

    def choose(self, **signals):
        return self.selector.choose(self.learner, Signals(**signals), self.rules, self.now, "id")

    def play(self, outcome, **signals):
        decision = self.choose(**signals)
        self.answer(decision, outcome)
        return decision

    def answer(self, decision, outcome, emotion=None):
        attempt = Attempt(outcome=outcome, emotion=emotion)
        outcomes.observe(self.library, self.settings, self.learner, decision, attempt, self.rules, self.now)

    def progress(self):
        return self.selector.progress(self.learner, self.now)

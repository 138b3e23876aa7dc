from workers.feature import Feature
from workers.steps.checks import checks
from workers.steps.guard import guard
from workers.steps.propose import open_change
from workers.steps.push import push
from workers.steps.report import reply

STEPS = Feature("workers.steps", [checks, guard, open_change, push, reply])

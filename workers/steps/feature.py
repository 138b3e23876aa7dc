from workers.feature import Feature
from workers.steps.checks import checks
from workers.steps.guard import guard
from workers.steps.push import push
from workers.steps.report import reply

STEPS = Feature("workers.steps", [checks, guard, push, reply])

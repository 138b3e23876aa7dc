from workers.feature import Feature

TASKS = Feature("workers.tasks", [])

from workers.feature import Feature

STAGES = Feature("workers.stages", [])

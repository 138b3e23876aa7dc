from workers.feature import Feature

CUSTOM = Feature("workers.custom", [])

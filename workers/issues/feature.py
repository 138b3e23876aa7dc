from workers.feature import Feature

ISSUES = Feature("workers.issues", [])

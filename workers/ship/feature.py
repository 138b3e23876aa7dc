from workers.feature import Feature

SHIP = Feature("workers.ship", [])

from workers.feature import Feature
from workers.polling.authors import admit

POLLING = Feature("workers.polling", [], admit=admit)

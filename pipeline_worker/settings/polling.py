"""Events by polling, for a service with no public address."""

from pipeline_worker.settings.section import Section


class PollSettings(Section):
    pass

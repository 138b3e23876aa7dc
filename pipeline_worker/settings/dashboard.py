"""Who may sign in to the pages, and how."""

from pipeline_worker.settings.section import Section


class DashboardSettings(Section):
    pass

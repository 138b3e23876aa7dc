"""How the command line works on your own repositories."""

from pipeline_worker.settings.section import Section


class LocalSettings(Section):
    pass

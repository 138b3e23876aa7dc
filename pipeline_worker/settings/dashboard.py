"""Who may sign in to the pages, and how."""

from pydantic import Field

from pipeline_worker.settings.forges import AppId, Token
from pipeline_worker.settings.section import Section


class OAuthClient(Section):
    client_id: AppId = Field("", description="The OAuth client's id, for signing in to the pages.")
    client_secret: Token = Field(None, description="The OAuth client's secret.")


class DashboardSettings(Section):
    github: OAuthClient = Field(OAuthClient(), description="The App's client id and a client secret.")
    gitlab: OAuthClient = Field(OAuthClient(), description="An OAuth application with the scope `read_api`.")
    session_hours: float = Field(168, gt=0, le=2160, description="How long a sign-in lasts.")
    recheck_seconds: float = Field(
        300, ge=0, le=3600, description="The longest that the forge's word on who may read what is relied on."
    )

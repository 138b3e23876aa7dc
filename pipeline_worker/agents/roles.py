"""A role's settings laid over the general ones."""

from pipeline_worker.agents.endpoint import intended_vendor, own_key, vendor_of_key, vendor_of_url
from pipeline_worker.settings.agents import AgentSettings

SMALL_MODEL_DEFAULTS = {"max_prompt_chars": 12_000, "files_per_turn": 3}


def overlay(general: AgentSettings, role: AgentSettings) -> AgentSettings:
    """Field by field, except that a key stays with its server and a program with its agent."""
    left_behind = _not_inherited(general, role)
    fields = {name: getattr(general, name) for name in general.model_fields_set - left_behind}
    fields |= {name: getattr(role, name) for name in role.model_fields_set}
    if fields.get("name") == "little-coder":
        fields = SMALL_MODEL_DEFAULTS | fields
    if fields.get("command"):
        fields.setdefault("name", "command")
    return AgentSettings(**fields)


def _not_inherited(general: AgentSettings, role: AgentSettings) -> set[str]:
    names: set[str] = set()
    if "name" in role.model_fields_set and role.name != general.name:
        names |= {"path", "command"}
    vendor = intended_vendor(role)
    other_vendor = vendor is not None and vendor != intended_vendor(general)
    if "base_url" in role.model_fields_set and role.base_url != general.base_url:
        return names | {"api_key", "api", "native_tools"} | ({"model"} if other_vendor else set())
    gateway = bool(general.base_url) and not vendor_of_url(general.base_url)
    if gateway and vendor_of_key(own_key(role)):
        other_vendor = "base_url" not in role.model_fields_set
    elif gateway and not role.api_key:
        other_vendor = False  # It serves many vendors' models under its one key.
    return names | ({"api_key", "api", "native_tools", "base_url", "model"} if other_vendor else set())

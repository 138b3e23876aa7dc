from pydantic import BaseModel, BeforeValidator, ConfigDict

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Section(BaseModel):
    """A group of settings. A misspelt key is an error, and errors never echo a value: it may be a secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

"""The base of every group of settings. Each group sits beside the code that it steers."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable, hashable and strict about names, so that a misspelt setting is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, validate_default=True)

"""What every tool is: a name, a description and typed arguments, all of which the model is shown."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from workbench.agents.desk import Desk


class Tool(BaseModel):
    """An instance is one call. A subclass's docstring is its description."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
    name: ClassVar[str]

    @classmethod
    def is_offered(cls, desk: Desk) -> bool:
        return True

    @classmethod
    def description(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """A JSON schema without references, which some providers refuse."""
        schema = cls.model_json_schema()
        properties = _inlined(schema["properties"], schema.get("$defs", {}))
        return {"type": "object", "properties": properties, "required": schema.get("required", [])}

    def run(self, desk: Desk) -> str:
        """Raises Setback for a call that cannot be carried out."""
        raise NotImplementedError


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items() if key != "title"}

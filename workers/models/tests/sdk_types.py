"""Checks requests and responses, given as one JSON argument, against the types of the vendors' SDKs."""

import json
import sys
from collections.abc import Iterator

import anthropic.types
import openai.types.chat
import openai.types.responses
from google.genai import types as gemini
from pydantic import BaseModel, ConfigDict, TypeAdapter


class GeminiRequest(BaseModel):
    """The SDK has types for the parts of a request, but none for the whole."""

    model_config = ConfigDict(extra="forbid")
    contents: list[gemini.Content]
    systemInstruction: gemini.Content
    tools: list[gemini.Tool]
    generationConfig: gemini.GenerationConfig


TYPES = {
    "openai-compatible": (openai.types.chat.CompletionCreateParams, openai.types.chat.ChatCompletion),
    "openai": (openai.types.responses.ResponseCreateParams, openai.types.responses.Response),
    "anthropic": (anthropic.types.MessageCreateParams, anthropic.types.Message),
    "gemini": (GeminiRequest, gemini.GenerateContentResponse),
}


def expand(value):
    """Pydantic validates the SDKs' lists only as they are read."""
    if isinstance(value, dict):
        return {key: expand(item) for key, item in value.items()}
    return [expand(item) for item in value] if isinstance(value, list | Iterator) else value


for case in json.loads(sys.argv[1]):
    request_type, response_type = TYPES[case["provider"]]
    response_type.model_validate(case["response"])
    # Local servers' reasoning is echoed although OpenAI's type has no such field.
    for message in case["request"].get("messages", []):
        message.pop("reasoning_content", None)
    adapter = TypeAdapter(request_type)
    known = expand(adapter.validate_python(case["request"]))
    # Unknown fields are dropped by validation, so any would show as a difference.
    assert isinstance(known, BaseModel) or known == case["request"], (known, case["request"])
    print(case["provider"], "matches")

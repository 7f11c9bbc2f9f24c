"""A config's mistakes, in words."""

from pydantic import ValidationError


def explain(error: ValidationError) -> str:
    """One problem, in one line. A misspelt key comes first, since it also makes one go missing."""
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    plain = {
        "extra_forbidden": "unknown key",
        "missing": "this key is required",
        "model_type": "expected keys and values",
        "string_pattern_mismatch": "start with a letter or digit, and use only those, _ and -",
    }
    message = plain.get(first["type"], first["msg"].removeprefix("Value error, "))
    key = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
    return f"{key}: {message}" if key else message

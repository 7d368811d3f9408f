"""The command-line spelling of the Python parameters that error messages refer to."""

from lemdim.core.exceptions import Parameter

OPTION_BY_PARAMETER = {
    "categories": "--categories",
    "color": "--color",
    "compare": "--compare",
    "coordinates": "--coordinates",
    "criterion": "--criterion",
    "goal": "--goal",
    "image_shape": "--image-shape",
    "label_type": "--label-type",
    "max_samples": "--max-samples",
    "method": "--method",
    "metric": "--metric",
    "missing": "--missing",
    "n_components": "-d",
    "n_jobs": "--jobs",
    "n_neighbors": "-k",
    "n_repeats": "--repeats",
    "protocol": "--protocol",
    "published": "--published",
    "random_state": "--seed",
    "reg": "--reg",
    "split_by": "--split-by",
    "standardise": "--scale",
    "y": "--label",
}


def format_option(parameter: Parameter) -> str:
    """Return `parameter` as an option, such as ``-k 5`` for ``n_neighbors=5``.

    A parameter that has no option keeps its Python spelling.
    """
    option = OPTION_BY_PARAMETER.get(parameter.name)
    if option is None:
        return str(parameter)
    argument = _format_argument(parameter) if parameter.has_value else None
    return option if argument is None else f"{option} {argument}"


def _format_argument(parameter: Parameter) -> str | None:
    """Return the text that follows the option, or None if the value has no spelling."""
    value = parameter.value
    if parameter.name == "standardise" and isinstance(value, bool):
        return "standard" if value else "none"
    if parameter.name == "max_samples" and value is None:
        return "all"
    if value is None or value is True:
        return None
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)

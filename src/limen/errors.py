"""The one error that limen raises for something a user can mend."""


class InputError(ValueError):
    """Unusable data, labels, options or model. The message names the place, the value and the remedy."""

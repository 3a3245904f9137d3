import validators


def is_contact(address: str) -> bool:
    return bool(validators.email(address))


def is_target(address: str) -> bool:
    return bool(validators.url(address))

from packaging import utils, version


def project_key(name: str) -> str:
    return utils.canonicalize_name(name)


def is_release(tag: str) -> bool:
    return isinstance(version.parse(tag), version.Version)


def newest(tags: list[str]) -> str:
    return max(filter(is_release, tags), key=version.Version)

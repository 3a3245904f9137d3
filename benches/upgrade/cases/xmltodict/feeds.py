import xmltodict


def render(fields: dict) -> str:
    return xmltodict.unparse({"item": fields}, full_document=False)


def first_field(xml: str) -> tuple[str, str]:
    return xmltodict.parse(xml)["item"].popitem(last=False)

import mistune


def title(text: str) -> str:
    return f"<h1>{mistune.escape(text)}</h1>"


def page(heading: str, body: str) -> str:
    return title(heading) + mistune.markdown(body)

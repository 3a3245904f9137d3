from marshmallow import Schema, fields


class BookSchema(Schema):
    title = fields.Str()
    pages = fields.Int()


def problems(book: dict) -> list[str]:
    return sorted(BookSchema().validate(book))


def to_json(book: dict) -> str:
    return BookSchema().dumps(book).data

import jwt

KEY = "a key for these tests and nothing else"


def issue(user: str) -> str:
    return jwt.encode({"sub": user}, KEY, algorithm="HS256").decode("ascii")


def user_of(token: str) -> str:
    return jwt.decode(token, KEY, algorithms=["HS256"])["sub"]

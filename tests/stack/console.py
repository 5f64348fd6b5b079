"""A stack's console, as a browser that has signed in sees it."""

import re
from http.client import HTTPConnection
from urllib.parse import urlsplit

from deployment import Deployment


class Console:
    def __init__(self, stack: Deployment, key: str) -> None:
        self._url = urlsplit(stack.served_at("WebUrl"))
        self.cookies: list[str] = []
        # Where the latest answer sent the browser.
        self.location = ""
        assert self.ask("sign-in", f"key={key}")[0] == 303

    def ask(self, path: str, form: str | None = None) -> tuple[int, str]:
        connection = HTTPConnection(self._url.netloc)
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Cookie": "".join(self.cookies),
        }
        connection.request("GET" if form is None else "POST", self._url.path + path, form, headers)
        response = connection.getresponse()
        cookies = response.headers.get_all("Set-Cookie", [])
        self.cookies.extend(line.split(";")[0] for line in cookies)
        self.location = response.headers.get("Location", "")
        return response.status, response.read().decode()

    def token(self) -> str:
        """The field that every form must carry."""
        page = self.ask("reviews")[1]
        return "form_token=" + re.findall(r'name="form_token" value="(\w+)"', page)[0]

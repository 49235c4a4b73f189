"""A stand-in for the two calls by which Ollama tells what models it has."""

import json

from tests.support.web import WebServer


class OllamaList(WebServer):
    """`models` has each model's capabilities. Ollama `says` them "in its list", "when asked" or "never"."""

    def __init__(self, models, says="when asked"):
        super().__init__()
        self._models, self._says = models, says

    def respond(self, request):
        if request.path == "/api/tags":
            listed = [
                {"name": name, "model": name}
                | self._capabilities(name, self._says == "in its list")
                | ({"remote_host": "https://cloud.example"} if name.endswith("cloud") else {})
                for name in self._models
            ]
            request.reply(200, json.dumps({"models": listed}))
        else:
            shown = self._capabilities(json.loads(request.body)["model"], self._says != "never")
            request.reply(200, json.dumps({"template": "", **shown}))

    def _capabilities(self, name, are_said):
        return {"capabilities": self._models[name]} if are_said else {}

"""A scripted Gemini API server on loopback, for Gemini CLI to talk to."""

from support.loopback_server import LoopbackServer


class GeminiServer(LoopbackServer):
    route = ":streamGenerateContent"

    def step(self, path, headers, body):
        return super().step(path, {"x-api-key": headers.get("x-goog-api-key"), **headers}, body)

    def error(self, failure):
        return {"error": {"code": failure.status, "message": failure.message}}

    def events(self, turn, body):
        parts = [{"text": turn.text}] if turn.text else []
        parts += [{"functionCall": {"name": c.name, "args": c.arguments}} for c in turn.calls]
        prompt, written, cached = self.counts(turn, body)
        yield {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": prompt,
                "candidatesTokenCount": written,
                "cachedContentTokenCount": cached,
                "totalTokenCount": prompt + written,
            },
        }
